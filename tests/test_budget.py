"""The budgeted search against brute force and forward selection."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from test_allowed import random_rules

from structural_fuzzing.landscape import Landscape
from structural_fuzzing.landscape.allowed import Allowed
from structural_fuzzing.masks import sizes_of
from structural_fuzzing.refit.problem import make_problem
from structural_fuzzing.refit.source import RefitSource
from structural_fuzzing.search.budget import budgeted_search
from structural_fuzzing.search.planning import Plan
from structural_fuzzing.source import Outcome, Source


class Table(Source):
    def __init__(self, losses):
        self.table, self.names = losses, tuple(map(str, range(len(losses).bit_length() - 1)))

    def compute(self, mask, start):
        return Outcome(self.table[mask])


def regression(n, seed):
    """A landscape of correlated columns, on which greedy choices are often wrong."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, n)) + rng.normal(size=(200, 3)) @ rng.normal(size=(3, n))
    y = X[:, :6] @ rng.normal(size=6) + rng.normal(size=200)
    return Landscape(RefitSource(make_problem(LinearRegression(), X, y, cv=3)))


def best_by_size(masks, losses):
    sizes = sizes_of(masks)
    return {size: losses[sizes == size].min() for size in np.unique(sizes).tolist()}


def test_a_quarter_of_the_fits_comes_within_one_percent_at_nine_sizes_in_ten():
    close, everything = [], np.arange(1024)
    for seed in range(8):
        losses = regression(10, seed).losses(everything)
        landscape = Landscape(Table(losses))
        visited = budgeted_search(landscape, 256, seed=seed)
        assert sorted(landscape.outcomes) == visited.tolist() and len(visited) == 256
        found, best = best_by_size(visited, losses[visited]), best_by_size(everything, losses)
        close += [found[size] <= 1.01 * best[size] for size in range(1, 11)]
    assert np.mean(close) >= 0.9


@pytest.mark.parametrize(("n", "budget"), [(30, 100), (30, 800), (100, 1500)])
def test_never_worse_than_forward_selection_at_a_reported_size(n, budget):
    landscape = regression(n, seed=n)
    visited = budgeted_search(landscape, budget)
    assert len(set(visited.tolist())) == len(visited) == budget
    found, chosen = best_by_size(visited, landscape.losses(visited)), 0
    assert {0, 1, 2, n} <= found.keys()
    for size in range(1, max(found.keys() - {n}) + 1):
        steps = [chosen | 1 << dim for dim in range(n) if not chosen >> dim & 1]
        losses = landscape.losses(steps)
        chosen = steps[losses.argmin()]
        assert found[size] <= losses.min()


@pytest.mark.parametrize("n", [1, 2, 5])
def test_an_ample_budget_visits_everything(n):
    landscape = Landscape(Table(np.random.default_rng(0).random(1 << n)))
    assert budgeted_search(landscape, 1000).tolist() == list(range(1 << n))


def test_keeps_to_max_dims():
    visited = budgeted_search(regression(12, seed=0), 150, max_dims=3)
    assert len(visited) == 150 and sizes_of(visited).max() == 3


def test_the_result_ignores_units_and_what_the_landscape_already_knows():
    losses = regression(10, seed=1).losses(np.arange(1024))
    known = Landscape(Table(np.log(losses) / 1000))
    known.losses(np.arange(0, 1024, 3))
    fresh = budgeted_search(Landscape(Table(losses)), 200)
    np.testing.assert_array_equal(budgeted_search(known, 200), fresh)


@pytest.mark.parametrize("rest", [np.ones(256), np.random.default_rng(0).random(256)])
def test_failures_and_ties_use_the_budget_but_stop_nothing(rest):
    losses = np.where(np.arange(256) % 4 == 3, np.nan, rest)
    assert len(set(budgeted_search(Landscape(Table(losses)), 100).tolist())) == 100


def test_refuses_a_budget_that_cannot_try_each_dimension():
    with pytest.raises(ValueError, match="budget must be a whole number of at least 7"):
        budgeted_search(Landscape(Table(np.ones(32))), 6)


@pytest.mark.parametrize("seed", range(12))
def test_under_rules_nothing_forbidden_is_fitted(seed):
    rng = np.random.default_rng(seed)
    _, rules, obeying = random_rules(rng, 9)
    source = Table(rng.random(512))
    source.names = tuple(f"d{dim}" for dim in range(9))
    cap = [None, 4][seed % 2]
    searched = [mask for mask in obeying if mask.bit_count() <= (cap or 9)]
    budget = max(11, len(searched) // 2)
    landscape = Landscape(source, Allowed(source.names, cap, **rules))
    survey = Plan(budget=budget).run(landscape)
    assert set(landscape.outcomes) <= set(obeying) and not landscape.failures
    assert set(survey.masks.tolist()) <= set(searched)
    assert (len(survey.masks), survey.possible) == (budget, len(searched))
    everything = Plan().run(landscape)
    assert everything.exhaustive and everything.masks.tolist() == searched
    np.testing.assert_array_equal(everything.losses, source.table[searched])


def test_a_table_of_runs_needs_neither_the_empty_nor_the_full_subset():
    source = Table(np.random.default_rng(0).random(64))
    runs = [mask for mask in range(64) if mask.bit_count() in (3, 4)]
    landscape = Landscape(source, Allowed(source.names, only=runs))
    assert Plan().run(landscape).masks.tolist() == runs
    searched = budgeted_search(landscape, 12).tolist()
    assert len(searched) == 12 and set(searched) <= set(runs)
