"""Campaigns on models as modellers write them: what is recommended, and what the reader is told."""

import re

import numpy as np
import pytest
from benchmarks.mechanisms import predator_prey
from planted import NAMES, failing_on

import structural_fuzzing as sf

t = np.linspace(0, 10, 200)
NOISE = np.random.default_rng(0).normal(size=200)


def fit(shapes, target, **options):
    """A campaign on the amplitudes of some shapes, which are named from "a"."""
    shapes = np.array(shapes)
    return sf.run_campaign(
        list("abcdefgh"[: len(shapes)]),
        lambda params: (np.mean((params @ shapes - target) ** 2), {}),
        **{"inactive_value": 0, "verbose": False} | options,
    )


def verdicts(report):
    return report.study.importance()["verdict"].to_dict()


def test_the_verdicts_and_the_recommendation_tell_one_story():
    report = fit([t, t**1.1], 2 * t)
    assert report.study.recommended() == ("a",) and verdicts(report)["b"] != "needed"
    assert report.study.loss(["a"]) == report.subset_results[0].mae
    summary = " ".join(report.summary().split())
    assert all(line in summary for line in report.study.summary().splitlines())


def test_the_studys_deltas_are_those_of_least_squares():
    shapes, target = np.array([t, np.sqrt(t), np.sin(t)]), t + np.sqrt(t) + np.sin(t) + NOISE / 5

    def least(kept):
        return np.linalg.lstsq(shapes[kept].T, target)[1][0] / len(t)

    expected = [least(kept) - least([0, 1, 2]) for kept in ([1, 2], [0, 2], [0, 1])]
    report = fit(shapes, target)
    np.testing.assert_allclose(report.study.importance()["delta"].sort_index(), expected, rtol=1e-3)
    assert report.sensitivity_results[0].delta_mae > 10 * max(expected)


def test_a_small_real_term_is_kept():
    shapes = np.array([np.exp(-0.3 * t), np.sin(3 * t)])
    report = fit(shapes, [10, 0.5] @ shapes + 0.02 * NOISE)
    assert report.study.recommended() == ("a", "b")
    assert verdicts(report) == {"a": "needed", "b": "needed"}
    assert "bound" not in report.study.summary()


def test_predators_and_prey_need_no_invented_mechanism():
    residuals = predator_prey(np.random.default_rng(0), 7)
    names = ["birth", "eaten", "death", "fed", "crowding", "rivalry", "arrivals"]
    report = sf.run_campaign(
        names, lambda p: (np.mean(residuals(p) ** 2), {}), 7, inactive_value=0, verbose=False
    )
    assert report.study.recommended() == tuple(names[:4])
    assert report.study.loss(names[:4]) < 2 * 0.04**2


@pytest.mark.parametrize("seed", range(3))
def test_fitted_noise_gets_no_word_that_sounds_like_evidence(seed):
    rng = np.random.default_rng(seed)
    summary = fit(rng.normal(size=(4, 30)), rng.normal(size=30)).study.summary()
    assert not re.search(r"need|eviden|signific|shown|can't be told", summary)


@pytest.mark.parametrize("search", ["adaptive", "switch"])
def test_a_noisy_function_is_noticed_and_its_placebos_ignored(search):
    rng = np.random.default_rng(0)

    def runs(params):
        return 1 - 0.3 * (params[0] < 1000) + rng.normal(0, 0.05, 5).mean(), {}

    with pytest.warns(UserWarning, match="noisy.*ablate"):
        report = sf.run_campaign(list("abcd"), runs, search=search, verbose=False)
    assert report.study.recommended() == ("a",) and "ablate" in report.summary()
    assert not {"substitutes", "complements"} & set(report.study.interactions()["relation"])
    assert "for 0 of 6 pairs" in " ".join(report.summary().split())


@pytest.mark.parametrize("search", ["adaptive", "grid"])
@pytest.mark.parametrize(("amplitude", "bound"), [(500, "a = 100"), (-3, "a = 0.01")])
def test_a_value_on_a_bound_is_named(amplitude, bound, search):
    report = fit([np.sin(t), t], amplitude * np.sin(t) + 20 * t + NOISE / 10, search=search)
    assert bound in report.study.summary()


def test_a_value_that_makes_no_difference_is_on_no_bound():
    def on_off(params):
        return 2.0 - (params[0] < 0.5), {}

    assert "bound" not in sf.run_campaign(["a", "b"], on_off, verbose=False).study.summary()


def test_a_forgotten_sentinel_is_named_and_a_penalty_is_not():
    assert "inactive_value=0" in fit([np.sin(t), t], t + NOISE, inactive_value=1e6).study.summary()

    def divided(params):
        return np.mean((t / params[0] - t) ** 2) if (params < 1000).any() else 1e9, {}

    assert "inactive_value" not in sf.run_campaign(["a"], divided, verbose=False).study.summary()


def test_a_cap_that_binds_is_named():
    shapes = np.sin(np.arange(1, 7)[:, None] * t)
    target = shapes.sum(axis=0) + NOISE / 10
    assert "Raise max_subset_dims" in fit(shapes, target).study.summary()
    lifted = fit(shapes, target, max_subset_dims=6).study
    assert len(lifted.recommended()) == 6 and "max_subset_dims" not in lifted.summary()


def test_when_most_subsets_fail_the_counts_are_true_and_nothing_is_judged():
    failing = {mask for mask in range(64) if mask.bit_count() > 1}
    with pytest.warns(UserWarning, match="57 of 63 subsets failed"):
        report = sf.run_campaign(NAMES, failing_on(failing), 6, search="switch", verbose=False)
    summary = report.study.summary()
    assert "all 64" not in summary and "57" in summary and "rises past" not in summary
    assert report.margin == pytest.approx(0.02 * 6)
