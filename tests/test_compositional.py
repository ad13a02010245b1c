"""Stepwise paths against R, a plain loop and planted structure."""

import json
from pathlib import Path

import numpy as np
import pytest
from planted import (
    NAMES,
    Recorded,
    failing_on,
    from_table,
    mask_in,
    planted,
    random_table,
    smooth,
    switched,
    untidy,
)
from sklearn.linear_model import LinearRegression

import structural_fuzzing as sf
from structural_fuzzing import compositional as comp
from structural_fuzzing.baselines import backward_path, forward_path
from structural_fuzzing.core import searched_landscape, sweep
from structural_fuzzing.landscape import Landscape
from structural_fuzzing.landscape.allowed import Allowed

ANSWERS = json.loads((Path(__file__).parent / "data" / "answers.json").read_text())
DATA = {"hitters": sf.datasets.load_hitters, "hald_cement": sf.datasets.load_hald}


def assert_equals_r(steps, expected, scale=1):
    assert [set(dims) for dims, _ in steps] == [set(step["vars"]) for step in expected]
    np.testing.assert_allclose([scale * loss for _, loss in steps], [s["rss"] for s in expected])


@pytest.mark.parametrize("data", DATA)
def test_the_baselines_equal_r(data):
    X, y = DATA[data]()
    design = np.column_stack([np.ones(len(X)), X])

    def rss(params):
        return np.linalg.lstsq(design[:, [True, *(params < 1000)]], y)[1][0], {}

    forward = sf.forward_selection(list(X), rss, search="switch")
    backward = sf.backward_elimination(list(X), rss, search="switch")[::-1]
    assert_equals_r([(r.dim_names, r.mae) for r in forward], ANSWERS[data]["forward"])
    assert_equals_r([(r.dim_names, r.mae) for r in backward], ANSWERS[data]["backward"])


def test_a_study_of_hitters_has_the_paths_and_gaps_of_r():
    X, y = sf.datasets.load_hitters()
    rows, answers = np.arange(len(X)), ANSWERS["hitters"]
    study = sf.fuzz(LinearRegression(), X, y, cv=[(rows, rows)], progress=False)
    path, landscape = study.composition(), study.landscape
    assert_equals_r(list(zip(path["dims"], path["loss"], strict=True)), answers["forward"], len(X))
    backward = [(landscape.names_of(m), landscape.losses(m)) for m in backward_path(landscape)]
    assert_equals_r(backward[::-1], answers["backward"], len(X))
    assert list(np.flatnonzero(path["gap"] > 1e-6) + 1) == [7, 8]


@pytest.mark.parametrize("seed", range(20))
def test_the_greedy_path_equals_a_plain_loop(seed):
    n, losses = 2 + seed % 5, random_table(seed, 2 + seed % 5)
    order = [seed % n]
    while len(order) < n:
        mask = sum(1 << dim for dim in order)
        order.append(min(set(range(n)) - set(order), key=lambda d: losses[mask | 1 << d]))
    names, evaluate_fn = from_table(losses)
    model = Recorded(evaluate_fn)
    built = sf.compositional_test(order[0], range(n), names, model, search="switch")
    assert built.order == order and built.order_names == [names[dim] for dim in order]
    assert built.mae_sequence == list(losses[np.cumsum([1 << dim for dim in order])])
    assert len(model.calls) == 1 + n * (n - 1) // 2


@pytest.mark.parametrize("seed", range(10))
def test_a_beam_that_keeps_everything_ends_on_the_best_subset(seed):
    losses = random_table(seed, 6)
    landscape = switched(*from_table(losses))
    for size in range(1, 7):
        last = comp.path_of(landscape, comp.build_order(landscape, beam=20, max_dims=size))[-1]
        assert losses[last] == min(losses[m] for m in range(64) if m.bit_count() == size)


def test_a_beam_finds_the_pair_that_greed_misses():
    def error(params):
        a, b, c, d, e = params < 1000
        return 9 - 5 * (b and c) - a - 0.5 * d - 0.4 * e - 0.1 * b, {}

    greedy, beam = (
        sf.compositional_test("a", None, list("abcde"), error, search="switch", beam=width)
        for width in (1, 3)
    )
    assert greedy.order_names[:3] == list("ade") and beam.order_names[:3] == list("abc")


def test_each_step_is_the_books_joint_optimum():
    names = list("abcd")
    built = sf.compositional_test(2, [0, 1, 3], names, smooth, n_grid=5, n_random=50)
    for step, (mae, params) in enumerate(
        zip(built.mae_sequence, built.param_sequence, strict=True)
    ):
        alone = sf.optimize_subset(built.order[: step + 1], names, smooth, n_grid=5, n_random=50)
        assert mae == alone.mae == smooth(params)[0]
        np.testing.assert_array_equal(params, alone.param_values)


def test_the_default_start_is_the_most_important_candidate():
    assert sf.compositional_test(None, None, list("abcd"), smooth).order == [0, 1, 2, 3]
    assert sf.compositional_test(None, [3, 2, 1], list("abcd"), smooth).order == [1, 2, 3]


def test_an_untidy_model_changes_no_step():
    clean, dirty = (
        sf.compositional_test(0, None, list("abcd"), model) for model in (smooth, untidy(smooth))
    )
    assert clean.mae_sequence == dirty.mae_sequence
    np.testing.assert_array_equal(clean.param_sequence, dirty.param_sequence)


def test_a_path_goes_round_failed_subsets():
    with pytest.warns(UserWarning, match="1 of the subsets failed.*no fit"):
        built = sf.compositional_test("solo", None, NAMES, failing_on({0b110}), search="switch")
    assert built.order_names[:2] == ["solo", "copy2"]
    with pytest.raises(ValueError, match=r"needs the subset \('solo',\).*no fit"):
        sf.compositional_test("solo", None, NAMES, failing_on({0b10}), search="switch")


def test_more_than_64_dimensions():
    worth = np.random.default_rng(0).permutation(70) + 1.0
    landscape = switched([f"d{i}" for i in range(70)], lambda p: (worth @ (p > 1000), {}))
    order = comp.build_order(landscape)
    assert order == comp.by_importance(landscape) == [f"d{i}" for i in np.argsort(-worth)]
    assert comp.reconcile(landscape, order).empty
    assert forward_path(landscape, 3) == comp.path_of(landscape, order[:3])


@pytest.mark.parametrize(
    ("start", "candidates", "beam", "message"),
    [
        ("nope", None, 1, "Unknown dimension 'nope'"),
        (0, [1, 9], 1, "out of range"),
        (0, [1, 1], 1, "repeated"),
        (None, [], 1, "no path can begin"),
        (None, None, 0, "beam must be"),
    ],
)
def test_bad_arguments_are_refused_before_any_evaluation(start, candidates, beam, message):
    model = Recorded(planted)
    with pytest.raises(ValueError, match=message):
        sf.compositional_test(start, candidates, NAMES, model, beam=beam)
    assert not model.calls


def test_a_beam_too_wide_to_finish_is_refused():
    with pytest.raises(ValueError, match="Narrow the beam"):
        sf.compositional_test(0, None, list(map(str, range(60))), pytest.fail, beam=10**6)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e9])
@pytest.mark.parametrize(
    ("losses", "step"),
    [([3.81, 2.09, 1.72, 1.58, 1.51], 2), ([5], 0), ([1, 2, 3], 0), ([9, 1, 8, 1.1], 1)],
)
def test_the_elbow(losses, step, scale):
    assert comp.elbow(np.multiply(losses, scale)) == step


@pytest.mark.parametrize("losses", [[], [1, np.nan], [[1, 2]]])
def test_gains_need_a_sequence_of_numbers(losses):
    with pytest.raises(ValueError, match="finite losses"):
        comp.marginal_gains(losses)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
@pytest.mark.parametrize("null", [10, 1e6, np.nan])
def test_every_reading_finds_the_copies_and_the_xor(scale, null):
    def model(params):
        return scale * (planted(params)[0] if (params < 1000).any() else null), {}

    landscape = switched(NAMES, model)
    order = comp.build_order(landscape, "solo")
    assert order == ["solo", "copy1", "noise", "copy2", "xor1", "xor2"]
    ratios = comp.emergence(landscape, order)[1:]
    assert list(ratios["to_come"]) == ["substitutes", *["neither"] * 2, "complements", "neither"]
    np.testing.assert_allclose(ratios["ratio"], [np.nan, np.nan, np.nan, 0, 1])
    assert comp.redundancy_clusters(landscape, order) == [("copy1", "copy2")]
    assert comp.order_stability(landscape).core == ("solo", "xor1", "xor2")
    moved = comp.reconcile(landscape, order)[["partner", "relation"]]
    assert list(moved.loc["copy1"]) == ["copy2", "substitutes"]
    assert list(moved.loc["xor2"]) == ["xor1", "complements"]


def test_clusters_of_any_size():
    def two_signals(params):
        off = params > 1000
        return 3 * off[[0, 2, 4]].all() + off[[1, 3]].all(), {}

    landscape = switched(list("abcdef"), two_signals)
    assert comp.redundancy_clusters(landscape, list("abcdef")) == [tuple("ace"), tuple("bd")]
    assert comp.redundancy_clusters(landscape, list("eca")) == [tuple("eca")]


def test_an_additive_model_has_one_order():
    landscape = searched_landscape(list("abcd"), smooth)
    stability = comp.order_stability(landscape)
    assert stability.agreement == 1 and stability.core == tuple("abc")
    assert stability.orders["d"] == list("dabc")


def test_the_gap_is_to_the_best_subset_of_each_size():
    losses = random_table(0, 6)
    landscape = switched(*from_table(losses))
    table = comp.composition_table(landscape, sweep(landscape, 4), start="d3")
    best = [min(losses[m] for m in range(64) if m.bit_count() == size) for size in range(1, 5)]
    np.testing.assert_allclose(table["gap"], table["loss"] - best)
    np.testing.assert_allclose(losses[0] - table["gain"].cumsum(), table["loss"])


def test_blocks_move_together():
    landscape = switched(NAMES, planted)
    table = comp.block_composition(landscape, {"x": ["xor1", "xor2"], "s": ["solo"], "n": [0]})
    assert list(table["added"]) == list("sxn") and list(table["gain"]) == [3, 2, 0]
    with pytest.raises(ValueError, match=r"'b' shares \['solo'\]"):
        comp.block_composition(landscape, {"a": ["solo"], "b": ["solo", "xor1"]})
    with pytest.raises(ValueError, match="'a' is empty"):
        comp.block_composition(landscape, {"a": []})


@pytest.mark.parametrize("seed", range(5))
def test_no_sweep_or_path_steps_on_a_forbidden_subset(seed):
    losses = random_table(seed, 5)
    names, evaluate_fn = from_table(losses)
    model = Recorded(evaluate_fn)
    allowed = Allowed(names, requires={"d2": ["d0", "d1"]}, exclusive=[["d3", "d4"]])
    landscape = Landscape(switched(names, model).source, allowed)
    permitted = [m for m in range(32) if (m & 7 == 7 or not m & 4) and m & 24 != 24]
    forward, backward = forward_path(landscape), backward_path(landscape)
    assert len(forward) == len(backward) == 4 and backward[0] == min(15, 23, key=losses.item)
    for before, after in zip([0, *forward], forward, strict=False):
        steps = [m for m in permitted if m & before == before and (m ^ before).bit_count() == 1]
        assert after == min(steps, key=losses.item)
    assert set(comp.order_stability(landscape).orders) == {"d0", "d1", "d3", "d4"}
    comp.reconcile(landscape, comp.build_order(landscape))
    assert sweep(landscape, 5).masks.tolist() == permitted[1:]
    assert sorted(map(mask_in, model.calls)) == permitted
