"""Ablations, interactions and Shapley values against their definitions."""

from itertools import combinations, permutations
from math import factorial

import numpy as np
import pandas as pd
import pytest
from planted import (
    NAMES,
    Recorded,
    failing_on,
    from_table,
    planted,
    random_table,
    smooth,
    switched,
    untidy,
)
from sklearn.tree import DecisionTreeRegressor

import structural_fuzzing as sf
from structural_fuzzing import interactions as inter
from structural_fuzzing.landscape import Landscape
from structural_fuzzing.landscape.allowed import Allowed
from structural_fuzzing.sensitivity import ablation_profile


@pytest.mark.parametrize("n", [1, 2, 3, 5, 10])
def test_the_matrix_is_the_definition_at_the_stated_cost(n):
    f, full = random_table(n, n), (1 << n) - 1
    names, evaluate_fn = from_table(f)
    model = Recorded(evaluate_fn)
    phi = sf.build_interaction_matrix(np.ones(n), names, model)
    assert len(model.calls) == (n * n + n + 2) // 2
    delta = [f[full ^ 1 << i] - f[full] for i in range(n)]
    expected = np.zeros((n, n))
    for i, j in permutations(range(n), 2):
        expected[i, j] = f[full ^ 1 << i ^ 1 << j] - f[full] - delta[i] - delta[j]
    np.testing.assert_allclose(phi, expected, atol=1e-12)
    profile = sf.sensitivity_profile(np.ones(n), names, evaluate_fn)
    assert [r.delta_mae for r in profile] == sorted(delta, reverse=True)
    assert [r.delta_mae for r in profile] == [delta[r.dim] for r in profile]
    assert [r.importance_rank for r in profile] == list(range(1, n + 1))


@pytest.mark.parametrize("seed", range(5))
def test_a_triple_is_what_the_lower_terms_leave(seed):
    f = random_table(seed, 5)
    landscape = switched(*from_table(f))
    terms = {
        k: v for order in (1, 2, 3) for k, v in inter.interaction_terms(landscape, order).items()
    }
    from_the_top = inter.mobius_terms(f[::-1])
    for dims in combinations(landscape.names, 3):
        lower = sum(terms[part] for size in (1, 2) for part in combinations(dims, size))
        mask = landscape.mask(dims)
        assert terms[dims] == pytest.approx(f[31 ^ mask] - f[31] - lower)
        assert terms[dims] == pytest.approx(from_the_top[mask])
    strongest = max(combinations(landscape.names, 2), key=lambda pair: abs(terms[pair]))
    expected = {k: v for k, v in terms.items() if len(k) == 3 and set(strongest) < set(k)}
    assert inter.interaction_terms(landscape, 3, screen=1) == pytest.approx(expected)


def test_the_expansion_misses_by_exactly_the_higher_terms():
    f = random_table(0, 5)
    landscape, terms = switched(*from_table(f)), inter.mobius_terms(f[::-1])
    higher = [
        sum(terms[t] for t in range(32) if t.bit_count() > 2 and not t & mask) for mask in range(32)
    ]
    np.testing.assert_allclose(f - inter.second_order(landscape, range(32)), higher, atol=1e-12)
    errors = inter.expansion_error(landscape, range(32))
    assert list(errors["count"]) == [1, 5, 10, 10, 5, 1] and errors["max"][:3].max() < 1e-12
    assert errors["max"][5] == pytest.approx(abs(higher[0]))


@pytest.mark.parametrize("n", range(1, 7))
def test_the_fast_transforms_equal_brute_force(n):
    f = random_table(n, n)
    f.flags.writeable = False
    terms = inter.mobius_terms(f)
    rebuilt = [sum(terms[t] for t in range(1 << n) if t & mask == t) for mask in range(1 << n)]
    np.testing.assert_allclose(rebuilt, f)
    values = np.zeros(n)
    for order in permutations(range(n)):
        values[list(order)] -= np.diff(f[np.cumsum([0, *(1 << dim for dim in order)])])
    np.testing.assert_allclose(inter.shapley_values(f), values / factorial(n))
    index = np.zeros((n, n))
    for i, j in permutations(range(n), 2):
        for s in (s for s in range(1 << n) if not s & (1 << i | 1 << j)):
            weight = factorial(s.bit_count()) * factorial(n - s.bit_count() - 2) / factorial(n - 1)
            index[i, j] += weight * (f[s | 1 << i | 1 << j] - f[s | 1 << i] - f[s | 1 << j] + f[s])
    np.testing.assert_allclose(inter.shapley_interactions(f), index, atol=1e-12)


def test_shapley_values_stay_accurate_on_a_large_table_with_an_offset():
    worth, masks = np.arange(1, 19) / 7, np.arange(1 << 18)
    losses = 1e6 - sum(value * (masks >> dim & 1) for dim, value in enumerate(worth))
    np.testing.assert_allclose(inter.shapley_values(losses), worth, rtol=1e-7)


def test_an_incomplete_table_has_no_shapley_values():
    with pytest.raises(ValueError, match="one loss for each"):
        inter.shapley_values(np.ones(7))
    assert np.isnan(inter.shapley_values([3, np.nan, 2, 1])).all()


def test_copies_are_substitutes_and_xor_complements():
    table = sf.interaction_table(sf.build_interaction_matrix(np.ones(6), NAMES, planted), NAMES)
    assert table[:2].to_numpy().tolist() == [
        [("copy1", "copy2"), 4, "substitutes"],
        [("xor1", "xor2"), -2, "complements"],
    ]
    assert list(table["relation"][2:]) == ["additive"] * 13


def test_a_refitted_study_reads_them_the_same_way():
    rng = np.random.default_rng(0)
    twin, xor1, xor2 = rng.choice([-1.0, 1.0], (3, 600))
    X = pd.DataFrame({"copy1": twin, "copy2": twin, "xor1": xor1, "xor2": xor2})
    y = twin + xor1 * xor2 + 0.3 * rng.normal(size=600)
    study = sf.fuzz(DecisionTreeRegressor(), X, y, progress=False)
    pairs = study.interactions().set_index("dims")
    assert pairs["relation"][[("copy1", "copy2"), ("xor1", "xor2")]].tolist() == [
        "substitutes",
        "complements",
    ]
    assert pairs["phi"].to_dict() == pytest.approx(inter.interaction_terms(study.landscape, 2))


def test_the_books_words():
    words = [sf.classify_interaction(phi) for phi in (0.5, -0.1, 0.3 - (0.1 + 0.2))]
    assert words == ["synergistic", "redundant", "additive"]
    assert sf.classify_interaction(0.02, 0.05) == "additive"
    with pytest.raises(ValueError, match="NaN"):
        sf.classify_interaction(np.nan)
    with pytest.raises(ValueError, match="tolerance"):
        sf.classify_interaction(1, -1)


def test_a_dimension_that_is_off_stays_off_and_is_marked():
    model, params = Recorded(planted), [1, 1, 1, 1e6, 1, 1]
    profile = {r.dim_name: r for r in sf.sensitivity_profile(params, NAMES, model)}
    assert not profile["copy2"].active and "inactive" in repr(profile["copy2"])
    assert profile["noise"].active and profile["copy1"].delta_mae == 4
    assert not sf.build_interaction_matrix(params, NAMES, model)[3].any()
    assert all(call[3] == 1e6 for call in model.calls)


def test_a_failed_subset_is_neither_ranked_nor_classified():
    model = failing_on({0b111101})
    with pytest.warns(UserWarning, match="no rank.*no fit"):
        profile = sf.sensitivity_profile(np.ones(6), NAMES, model)
    assert [r.importance_rank for r in profile] == [1, 2, 3, 4, 5, 0]
    assert profile[-1].dim_name == "solo" and np.isnan(profile[-1].delta_mae)
    with pytest.warns(UserWarning, match="NaN for the pairs"):
        table = sf.interaction_table(sf.build_interaction_matrix(np.ones(6), NAMES, model), NAMES)
    assert [r == "undecided" for r in table["relation"]] == ["solo" in d for d in table["dims"]]
    with pytest.raises(ValueError, match="The expansion needs"):
        inter.second_order(switched(NAMES, model), [0])


@pytest.mark.parametrize("analysis", [sf.sensitivity_profile, sf.build_interaction_matrix])
def test_an_untidy_model_changes_neither_the_result_nor_the_callers_array(analysis):
    params = np.array([1, 2, 3, 4])  # integers, which can't hold every sentinel
    results = [analysis(params, list("abcd"), model, np.inf) for model in (smooth, untidy(smooth))]
    np.testing.assert_array_equal(*results)
    assert list(params) == [1, 2, 3, 4]
    with pytest.raises(ValueError, match="one value for each of the 3"):
        analysis(params, list("abc"), smooth)


def test_too_many_terms_are_refused():
    with pytest.raises(ValueError, match="too many"):
        inter.interaction_terms(switched(list(map(str, range(100))), pytest.fail), 5)


def test_a_removed_dimension_takes_its_dependants_with_it():
    f = random_table(0, 3)
    names, evaluate_fn = from_table(f)
    allowed = Allowed(names, requires={"d2": ["d0", "d1"]})
    landscape = Landscape(switched(names, evaluate_fn).source, allowed)
    deltas = {r.dim: r.delta_mae for r in ablation_profile(landscape)}
    assert deltas == {0: f[0b010] - f[7], 1: f[0b001] - f[7], 2: f[0b011] - f[7]}
    assert inter.ablation_contrasts(7, 2, allowed)[0] == [(0, 1)]
    phi = inter.pair_matrix(landscape)
    assert phi[0, 1] == pytest.approx(f[0] - f[1] - f[2] + f[7]) and np.isnan(phi[2, :2]).all()
    with pytest.raises(ValueError, match="removed alone"):
        inter.second_order(landscape, [0])
