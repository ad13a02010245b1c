"""Shapley values against brute force over the orders, and sampled ones against exact ones."""

from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import sem, t
from sklearn.linear_model import LinearRegression, Ridge
from test_beam import table
from test_budget import Table

import structural_fuzzing as sf
from structural_fuzzing.inference.evidence import Evidence
from structural_fuzzing.inference.shapley import shapley_table
from structural_fuzzing.interactions import shapley_values
from structural_fuzzing.landscape import Landscape
from structural_fuzzing.search.planning import Plan
from structural_fuzzing.source import Outcome, Units


def over_orders(n, worth):
    """The mean rise in worth that each dimension brings, over every order."""
    rises = []
    for order in permutations(range(n)):
        path = [worth(frozenset(order[:size])) for size in range(n + 1)]
        rises.append(np.diff(path, axis=0)[np.argsort(order)])
    return np.mean(rises, axis=0)


def test_shares_on_the_training_rows_are_the_lmg_decomposition():
    X, y = table(6, seed=0, rows=40)
    X, rows = X[:, :5], np.arange(40)

    def r_squared(columns):
        design = np.column_stack([np.ones(40), X[:, sorted(columns)]])
        return 1 - np.linalg.lstsq(design, y)[1][0] / (40 * y.var())

    lmg = over_orders(5, r_squared)
    study = sf.fuzz(LinearRegression(), X, y, scoring="r2", cv=[(rows, rows)], progress=False)
    ours = study.shapley()
    np.testing.assert_allclose(ours["shapley"], lmg)
    np.testing.assert_allclose(ours["share"], lmg / r_squared(range(5)))
    np.testing.assert_array_equal(study.importance()["shapley"], ours["shapley"])
    assert ours["shapley_low"].isna().all()


def test_the_interval_is_that_of_each_units_own_shapley_value():
    by_unit = np.random.default_rng(0).random((8, 12))

    class Days(Table):
        units = Units("days", np.full(12, 1 / 12))

        def compute(self, mask, start):
            return Outcome(self.table[mask].mean(), self.table[mask] / 12)

    landscape = Landscape(Days(by_unit))
    ours = shapley_table(Evidence(landscape, Plan().run(landscape)))
    each = over_orders(3, lambda dims: -by_unit[sum(1 << dim for dim in dims)])
    high = each.mean(axis=1) + t.isf(0.025 / 3, 11) * sem(each, axis=1)
    np.testing.assert_allclose(ours["shapley_high"], high)


def test_sampled_values_lie_within_their_stated_error():
    for seed in range(6):
        X, y = table(14, seed)
        whole = sf.fuzz(Ridge(), X, y, cv=3, progress=False)
        exact = shapley_values(whole.survey.losses)
        ours = sf.fuzz(Ridge(), X, y, cv=3, budget=200, progress=False).shapley()
        assert (abs(ours["shapley"] - exact) <= ours["sampling_error"]).all()
        assert 0 < ours["sampling_error"].max() < 0.25 * exact.max()
        assert ours["shapley"].sum() == pytest.approx(exact.sum())
        assert (ours["shapley_high"] - ours["shapley"] > ours["sampling_error"]).all()


@pytest.mark.parametrize(("budget", "known"), [(100, False), (400, True)])
def test_without_a_kernel_the_sample_keeps_to_half_the_search(budget, known):
    losses = sf.fuzz(Ridge(), *table(12, seed=0), cv=3, progress=False).survey.losses
    landscape = Landscape(Table(losses))
    ours = shapley_table(Evidence(landscape, Plan(budget=budget).run(landscape)))
    assert len(landscape.outcomes) <= 1.5 * budget
    assert (abs(ours["shapley"] - shapley_values(losses)) <= ours["sampling_error"]).all() == known
    assert ("more than 50 new fits" in ours.attrs["method"]) != known


def test_a_wide_table_ranks_a_total_first_though_its_delta_is_zero():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 70))
    X[:, 69] = X[:, :3].sum(axis=1)
    study = sf.fuzz(Ridge(), X, X[:, 69] + rng.normal(size=400), max_dims=1, progress=False)
    assert study.shapley()["shapley"].idxmax() == "x69"


def test_under_rules_a_set_is_worth_what_the_rules_leave_of_it():
    X, y = table(6, seed=1)
    rules = {"requires": {"x2": ["x0", "x1"]}, "exclusive": [["x3", "x4"]]}
    study = sf.fuzz(Ridge(), X[:, :5], y, cv=3, progress=False, **rules)
    loser = 3 if study.loss([0, 1, 2, 4]) < study.loss([0, 1, 2, 3]) else 4

    def worth(dims):
        dims = dims if {0, 1} <= dims else dims - {2}
        return -study.loss(sorted(dims - {loser} if {3, 4} <= dims else dims))

    np.testing.assert_allclose(study.shapley()["shapley"], over_orders(5, worth))


def test_runs_have_intervals_if_the_design_is_complete():
    runs = pd.DataFrame(product([0, 1], [0, 1], [0, 1], range(4)), columns=[*"abc", "seed"])

    def shapley(rows, seed):
        scores = 5 * rows["a"] + np.random.default_rng(seed).normal(size=len(rows))
        options = {"higher_is_better": True, "repeat": "seed"}
        return sf.from_results(rows.assign(y=scores), list("abc"), "y", **options).shapley()

    tables = [shapley(runs, seed).assign(truth=[5, 0, 0]) for seed in range(40)]
    assert sum(each.eval("shapley_low < truth < shapley_high").all() for each in tables) >= 36
    assert min(each["shapley_low"]["a"] for each in tables) > 2
    part = shapley(runs.query("a + b + c >= 2"), seed=0)
    assert part["shapley"].isna().all() and "never run" in part.attrs["method"]
