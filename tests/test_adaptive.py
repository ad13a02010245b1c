"""The adaptive search on surfaces with known minima, and beside the grid."""

import math

import numpy as np
import pytest
from benchmarks import mechanisms
from benchmarks.searches import SMOOTH, STEPPED, campaign

import structural_fuzzing as sf
from structural_fuzzing.functions.adaptive import adaptive_search
from structural_fuzzing.functions.trials import Trials


def search(loss, k, starts=(), seed=0):
    trials = Trials(loss, k)
    adaptive_search(
        lambda point: trials.evaluate([point.copy()])[0], np.reshape(starts, (-1, k)), seed
    )
    assert np.min(trials.points) >= 0 and np.max(trials.points) <= 1
    return trials


@pytest.mark.parametrize("k", [1, 2, 3, 5, 8])
@pytest.mark.parametrize("seed", range(3))
def test_finds_the_bottom_of_a_slanted_bowl(k, seed):
    rng = np.random.default_rng(seed)
    bottom, axes = rng.uniform(0.1, 0.9, k), np.eye(k) + rng.normal(0, 0.2, (k, k))
    trials = search(lambda point: (((point - bottom) @ axes) ** 2).sum(), k, seed=seed)
    assert trials.best()[1] < 1e-5


def test_finds_a_minimum_on_the_boundary():
    point, _ = search(lambda p: p[0] - p[1] + (p[2] - 0.3) ** 2, 3).best()
    np.testing.assert_allclose(point, [0, 1, 0.3], atol=2e-3)


@pytest.mark.parametrize("scale", [2.0**-60, 2.0**60])
def test_the_units_of_the_loss_change_nothing(scale):
    def loss(point):
        return ((point - 0.3) ** 2).sum() + 0.05 * math.sin(20 * point[0] * point[1])

    scaled = search(lambda point: scale * loss(point), 3)
    np.testing.assert_array_equal(scaled.points, search(loss, 3).points)


def test_the_seed_alone_decides_the_points():
    def loss(point):
        return np.ceil(10 * abs(point - 0.3).sum())

    first, again, other = (search(loss, 2, seed=seed).points for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize(("k", "calls"), [(1, 21), (2, 35), (4, 19)])
@pytest.mark.parametrize("level", [1.0, math.inf])
def test_a_flat_or_failing_loss_gets_only_the_first_probes(k, calls, level):
    trials = search(lambda point: level, k)
    assert len(trials) == calls and (trials.best()[0] == 0.5).all()


@pytest.mark.filterwarnings("error")
def test_searches_up_to_the_edge_of_a_region_that_fails():
    trials = search(lambda p: math.inf if p[0] > 0.4 else ((p - 0.5) ** 2).sum(), 2)
    assert trials.best()[1] == pytest.approx(0.01, rel=0.1)


def test_neighbours_lead_it_to_a_narrow_pocket():
    def pocket(point):
        return float(abs(point - [0.13, 0.77, 0.31]).max() > 0.005)

    assert search(pocket, 3).best()[1] == 1
    assert search(pocket, 3, [[0.13, 0.77, np.nan], [np.nan, 0.77, 0.31]]).best()[1] == 0


@pytest.mark.parametrize(("families", "fewer"), [(SMOOTH[1:], 25), (STEPPED, 8)])
def test_as_good_as_the_grid_in_far_fewer_evaluations(families, fewer):
    good, grid_calls, our_calls = [], 0, 0
    for family in families:
        model = family(np.random.default_rng(7), 5)
        (grid, theirs), (ours, mine) = (campaign(model, 5, how) for how in ("grid", "adaptive"))
        good.extend(ours <= 1.01 * grid)
        grid_calls, our_calls = grid_calls + theirs, our_calls + mine
    assert np.mean(good) >= 0.95 and grid_calls >= fewer * our_calls


def test_a_large_constant_in_the_loss_costs_no_precision():
    point, _ = search(
        lambda p: 1e4 + np.cosh(5 * (p[0] - p[1] - 0.2)) + (p[1] - 0.3) ** 2, 2
    ).best()
    np.testing.assert_allclose(point, [0.5, 0.3], atol=0.01)


def test_as_good_as_least_squares_on_an_oscillator():
    residuals = mechanisms.oscillator(np.random.default_rng(7), 5)
    losses, calls = mechanisms.searched(residuals, 5)
    assert np.mean(losses <= 1.01 * mechanisms.references(residuals, 5)) >= 0.95
    assert 10 * calls <= 79_100


def test_a_subset_learns_a_narrow_well_from_its_superset():
    def hidden_well(params):
        a, b = params
        return 2 - np.exp(-((np.log((a or 1e-9) / 7) / (1 if b else 0.002)) ** 2)) + 1e-3 * b, {}

    options = {"dim_names": ["a", "b"], "evaluate_fn": hidden_well, "inactive_value": 0}
    assert sf.enumerate_subsets(max_dims=1, **options)[0].mae == 2
    assert sf.enumerate_subsets(**options)[0].dim_names == ("a",)
    assert sf.forward_selection(**options)[0].mae == pytest.approx(1, abs=0.01)
    assert sf.backward_elimination(**options)[1].mae == pytest.approx(1, abs=0.01)


def test_one_subset_takes_each_search():
    def model(params):
        return np.sum(np.log(params[[0, 2, 3]] / [0.3, 2, 7]) ** 2), {}

    found = {
        search: sf.optimize_subset([3, 0, 2], list("abcd"), model, search=search)
        for search in ("adaptive", "grid", "switch")
    }
    np.testing.assert_allclose(found["adaptive"].param_values, [0.3, 1e6, 2, 7], rtol=1e-3)
    assert list(found["switch"].param_values) == [1, 1e6, 1, 1]
    assert found["grid"] == sf.optimize_subset([3, 0, 2], list("abcd"), model)


def test_a_sweep_that_is_interrupted_in_its_restarts_resumes_there(tmp_path):
    residuals = mechanisms.two_waves(np.random.default_rng(0), 5)
    calls, limit = [], [math.inf]

    def model(params):
        calls.append(1)
        if len(calls) > limit[0]:
            raise KeyboardInterrupt
        return np.mean(residuals(params) ** 2), {}

    def run(**options):
        calls.clear()
        return sf.enumerate_subsets(list("abcde"), model, 2, inactive_value=0, **options)

    whole, needed = run(), len(calls)
    limit[0] = needed - 20
    with pytest.raises(KeyboardInterrupt):
        run(cache=tmp_path / "run.db")
    assert run(cache=tmp_path / "run.db") == whole and len(calls) < needed / 10
