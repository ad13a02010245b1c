"""The campaign against its steps run one by one, and under failures and interruptions."""

import pickle
import subprocess
import sys
import warnings
from collections import Counter
from functools import partial

import numpy as np
import pytest
from joblib import parallel_config
from planted import NAMES, Recorded, failing_on, mask_in, planted, smooth, untidy

import structural_fuzzing as sf
from structural_fuzzing import defects
from structural_fuzzing.core import GridSource
from structural_fuzzing.functions.sources import AdaptiveSource

campaign = partial(sf.run_campaign, verbose=False)
ABCD = list("abcd")


def words(report):
    return " ".join(report.summary().split())


def assert_same(first, second):
    for name in ["subset", "pareto", "sensitivity", "adversarial", "forward", "backward"]:
        assert getattr(first, f"{name}_results") == getattr(second, f"{name}_results")
    assert first.mri_result == second.mri_result and first.summary() == second.summary()
    np.testing.assert_array_equal(first.interaction_matrix, second.interaction_matrix)
    np.testing.assert_array_equal(*(r.composition_result.param_sequence for r in (first, second)))


def test_each_field_equals_its_own_function():
    grid = {"n_grid": 6, "n_random": 40}
    report = campaign(ABCD, smooth, 2, **grid)
    results = sf.enumerate_subsets(ABCD, smooth, 2, **grid)
    best = results[0].param_values
    assert report.subset_results == results and report.pareto_results == sf.pareto_frontier(results)
    assert report.sensitivity_results == sf.sensitivity_profile(best, ABCD, smooth)
    assert report.mri_result == sf.compute_mri(best, smooth)
    found = [r for dim in ABCD for r in sf.find_adversarial_threshold(best, dim, ABCD, smooth)]
    assert found and report.adversarial_results == found
    built = sf.compositional_test(report.sensitivity_results[0].dim, None, ABCD, smooth, **grid)
    assert report.composition_result.mae_sequence == built.mae_sequence
    assert report.forward_results == sf.forward_selection(ABCD, smooth, **grid)
    assert report.backward_results == sf.backward_elimination(ABCD, smooth, **grid)


def test_the_matrix_is_frozen_at_the_all_active_optimum():
    def coupled(params):
        return ((1 / params) @ [1, 2, -1] - 1) ** 2 + (1 / params[0] - 0.5) ** 2, {}

    report = campaign(list("abc"), coupled, 1)
    optimum = report.backward_results[0].param_values
    phi = sf.build_interaction_matrix(optimum, list("abc"), coupled)
    assert (optimum < 1000).all() and np.abs(phi).max() > 0.1
    np.testing.assert_array_equal(report.interaction_matrix, phi)
    assert "frozen Φ" in report.summary() and "frozen Δ" in report.summary()


@pytest.mark.parametrize(
    ("source", "options"), [(AdaptiveSource, {}), (GridSource, {"n_random": 9})]
)
def test_no_subset_is_searched_afresh_twice(monkeypatch, source, options):
    searches, compute = Counter(), source.compute

    def counted(self, mask, start):
        is_restart = start and not np.isnan(np.frombuffer(start)[0])
        searches[mask] += not is_restart
        return compute(self, mask, start)

    monkeypatch.setattr(source, "compute", counted)
    report = campaign(list("abcdef"), smooth, 2, **options)
    report.study.composition()
    assert len(searches) > 30 and set(searches.values()) == {1}


def test_a_switch_campaign_evaluates_each_subset_once_but_to_check_for_noise():
    model = Recorded(planted)
    report = campaign(NAMES, model, 6, search="switch")
    assert set(map(mask_in, model.calls)) == set(range(64)) and len(model.calls) == 64 + 2
    assert report.mri_result is None and "Not measured" in report.summary()


def test_the_defect_campaign_fits_31_forests(monkeypatch):
    fitted, forest = [], defects.RandomForestClassifier
    monkeypatch.setattr(
        defects, "RandomForestClassifier", lambda _, **k: fitted.append(1) or forest(2, **k)
    )
    report = campaign(defects.GROUP_NAMES, defects.make_evaluate_fn(200))
    assert len(fitted) == 31 and len(report.subset_results) == 30
    assert "The values have no effect" in words(report) and not report.adversarial_results


@pytest.mark.parametrize("search", ["adaptive", "switch"])
def test_copies_are_substitutes_and_xor_complements_everywhere(search):
    report = campaign(NAMES, planted, search=search)
    assert "copy1, copy2 4.000 substitutes xor1, xor2 −2.000 complements" in words(report)
    assert "not measured: noise, copy2." in words(report)
    assert report.clusters == [("copy1", "copy2")]
    relations = report.study.interactions().set_index("dims")["relation"].to_dict()
    assert relations.pop(("copy1", "copy2")) == "substitutes"
    assert relations.pop(("xor1", "xor2")) == "complements"
    assert set(relations.values()) == {"additive"}
    assert len(report.study.subsets()) == len(report.subset_results) + 1


def test_copies_with_weights_to_tune_are_called_substitutes():
    def weighted(params):
        a, b, c = 1 / params
        return (a + b - 3) ** 2 + (c - 2) ** 2, {}

    report = campaign(list("abc"), weighted)
    assert report.clusters == [("a", "b")] and report.interaction_matrix[0, 1] > 0
    assert "does nearly as well as two: a, b." in words(report)
    assert report.study.recommended() in [("a", "c"), ("b", "c")]
    assert list(report.study.importance()["verdict"]) == ["replaceable", "replaceable", "needed"]


def test_the_start_and_the_candidates():
    def order(**options):
        return campaign(NAMES, planted, search="switch", **options).composition_result.order_names

    assert order()[:2] == ["copy1", "solo"]
    assert order(start_dim=0, candidate_dims=["xor1", "solo"]) == ["noise", "solo", "xor1"]
    assert order(candidate_dims=["noise", "copy2"]) == ["copy2", "noise"]


def test_leaving_out_the_baselines_changes_nothing_else():
    full, short = (campaign(list("abcde"), smooth, 1, run_baselines=run) for run in (True, False))
    assert short.forward_results == short.backward_results == []
    assert full.summary().startswith(short.summary())


def test_an_untidy_model_corrupts_nothing():
    assert_same(campaign(ABCD, untidy(smooth)), campaign(ABCD, smooth))


def test_two_workers_give_the_same_report():
    with parallel_config("threading"):
        assert_same(campaign(ABCD, smooth, n_jobs=2), campaign(ABCD, smooth))


def test_an_interrupted_campaign_resumes(tmp_path):
    calls, limit = [], [np.inf]

    def model(params):
        calls.append(1)
        if len(calls) > limit[0]:
            raise KeyboardInterrupt
        return smooth(params)

    whole, needed = campaign(ABCD, model), len(calls)
    limit[0] = needed + needed // 2
    with pytest.raises(KeyboardInterrupt):
        campaign(ABCD, model, cache=tmp_path / "run.db")
    calls.clear()
    assert_same(campaign(ABCD, model, cache=tmp_path / "run.db"), whole)
    assert len(calls) < 0.65 * needed


def test_a_failed_subset_is_counted_and_never_ranked():
    with pytest.warns(UserWarning, match="1 of 56 subsets failed"):
        report = campaign(NAMES, failing_on({0b110}), search="switch")
    assert report.failures == {("solo", "copy1"): "RuntimeError: no fit"}
    ranked = report.subset_results + report.forward_results + report.backward_results
    assert ("solo", "copy1") not in [result.dim_names for result in ranked]
    assert "failed on 1 of the subsets" in words(report)
    assert list(report.study.failures()["dims"]) == [("solo", "copy1")]


@pytest.mark.parametrize("search", ["adaptive", "switch"])
def test_an_analysis_that_needs_a_failed_subset_says_so(search):
    report = campaign(NAMES, failing_on({0, 63}), search=search)
    assert report.interaction_matrix is report.null_result is None
    assert report.backward_results == [] and len(report.forward_results) == 5
    assert "ends early" in words(report) and "no interaction matrix" in words(report)
    assert report.study.best_by_size()["loss"].min() == 1
    with pytest.raises(ValueError, match="no fit"):
        report.study.interactions()
    with pytest.warns(UserWarning, match="failed"):
        report = campaign(NAMES, failing_on({1}), start_dim=0, search=search)
    assert report.composition_result is None and "no composition" in words(report)


def test_a_model_that_cannot_run_on_nothing():
    report = campaign(["a"], failing_on({0}, lambda p: (abs(p[0] - 2), {})))
    assert report.composition_result.order == [0] and "fails without it" in words(report)


def test_a_dimension_that_always_fails_stops_the_run():
    with pytest.raises(ValueError, match="fails on 'solo'"):
        campaign(NAMES, failing_on({mask for mask in range(64) if mask & 2}))


def test_a_repeated_warning_is_shown_once():
    def grumbling(params):
        warnings.warn(f"slow at {params[0]}", RuntimeWarning, stacklevel=1)
        return smooth(params)

    with pytest.warns(RuntimeWarning) as caught:
        campaign(ABCD, grumbling, 1)
    assert len(caught) == 1


def test_the_summary_says_when_nothing_beats_the_null_model():
    report = campaign(ABCD, lambda p: (1.0 + (p < 1000).sum(), {}), search="switch")
    assert report.study.recommended() == () and "null model" in words(report)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_subset_dims": 0}, "max_subset_dims"),
        ({"n_mri_perturbations": 0}, "perturbations"),
        ({"mri_scale": np.nan}, "scale"),
        ({"mri_weights": (1,)}, "three weights"),
        ({"start_dim": "z"}, "Unknown dimension 'z'"),
        ({"candidate_dims": [7]}, "out of range"),
        ({"candidate_dims": []}, "empty"),
        ({"adversarial_tolerance": -1}, "adversarial_tolerance"),
        ({"inactive_value": 1}, "inside the search range"),
        ({"search": "switch", "n_grid": 5}, "belong to search='grid'"),
        ({"bounds": {"z": (1, 2)}}, "Unknown dimension 'z'"),
        ({"seed": -1}, "seed"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"dim_names": list(map(str, range(300))), "max_subset_dims": 20}, "the limit is"),
        ({"dim_names": list(map(str, range(5000))), "max_subset_dims": 1}, "could visit over"),
    ],
)
def test_bad_arguments_are_refused_before_any_evaluation(options, message):
    with pytest.raises(ValueError, match=message):
        campaign(**{"dim_names": ABCD, "evaluate_fn": pytest.fail} | options)


def test_names_stay_text():
    report = campaign(["a_b & <c> $5", "b", "c"], smooth)
    html = report._repr_html_()
    assert "a_b &amp; &lt;c&gt; $5" in html and "<c>" not in html
    assert "a_b & <c> $5" in report.summary()


def test_a_report_can_be_pickled_without_its_model():
    report = campaign(ABCD, lambda params: smooth(params))
    restored = pickle.loads(pickle.dumps(report))
    assert_same(restored, report)
    with pytest.raises(ValueError, match="needs the model"):
        restored.study  # noqa: B018


def test_a_campaign_loads_no_heavy_library():
    script = """
import sys, structural_fuzzing as sf
sf.run_campaign(["a", "b"], lambda p: (abs(1 / p - 2).sum(), {}), verbose=False)
assert not {"pandas", "sklearn", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
