"""Intervals against textbook ones, and honest losses against planted truth."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.stats import norm, ttest_1samp
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_predict,
)
from statsmodels.stats.multitest import multipletests
from test_study import fuzz, regression

from structural_fuzzing.inference.evidence import holm

ABSOLUTE = "neg_mean_absolute_error"


class Refitted(Ridge):
    """The same model, which no kernel recognises. It counts its fits."""

    fits = 0

    def fit(self, X, y, sample_weight=None):
        Refitted.fits += 1
        return super().fit(X, y, sample_weight)


def bounds(table):
    return table[["low", "high"]].to_numpy()


def errors(X, y, columns, **options):
    return abs(cross_val_predict(Ridge(), X[columns], y, **options) - y)


@pytest.mark.parametrize("model", [Ridge(), Refitted()])
def test_comparisons_have_paired_t_intervals_corrected_for_their_number(model):
    X, y = regression([1, 1, 0.5])
    gaps = errors(X, y, ["c2"]) - errors(X, y, list(X))
    expected = ttest_1samp(gaps, 0).confidence_interval(1 - 0.05 / 2)
    study = fuzz(model, X, y, scoring=ABSOLUTE, cv=KFold(5))
    assert np.allclose(bounds(study.compare(list(X), ["c2"], ["c1"]))[0], expected)


def test_phi_has_the_paired_t_test_under_holms_correction():
    X, y = regression([1, 1, 0.5])
    X["c1"] += X["c0"]
    each = [errors(X, y, c) for c in (["c2"], ["c1", "c2"], ["c0", "c2"], list(X))]
    expected = ttest_1samp(np.array([1, -1, -1, 1]) @ each, 0).pvalue
    table = fuzz(Ridge(), X, y, scoring=ABSOLUTE, cv=KFold(5)).interactions()
    assert table["p_value"].idxmin() == 0 and table["p_value"][0] == pytest.approx(3 * expected)


def test_groups_are_the_units_of_the_interval():
    (X, y), groups = regression([1, 0.5], rows=150), np.arange(150) // 10
    options = {"cv": GroupKFold(5), "groups": groups}
    gaps = errors(X, y, ["c0"], **options) - errors(X, y, ["c0", "c1"], **options)
    expected = ttest_1samp(gaps.groupby(groups).mean(), 0).confidence_interval()
    study = fuzz(Ridge(), X, y, scoring=ABSOLUTE, **options)
    assert np.allclose(bounds(study.compare(["c0", "c1"], ["c0"]))[0], expected)


def test_repeating_the_folds_adds_no_evidence():
    X, y = regression([1, 0.5])
    splits = list(KFold(5).split(X))
    once, thrice = (fuzz(Ridge(), X, y, cv=cv).importance() for cv in (splits, 3 * splits))
    assert np.allclose(bounds(once), bounds(thrice))


def test_uneven_weights_count_as_fewer_rows_and_their_scale_as_nothing():
    X, y = regression([1, 0.5])
    weights = np.where(np.arange(300) % 10, 1e-6, 1)
    even, uneven, scaled = (
        bounds(fuzz(LinearRegression(), X, y, sample_weight=w).importance())
        for w in (None, weights, 50 * weights)
    )
    assert np.allclose(uneven, scaled) and np.ptp(uneven[0]) > 2 * np.ptp(even[0])


def test_intervals_cover_the_truth_on_a_slowly_drifting_series():
    covered = []
    for seed in range(40):
        X, y = regression([1, 1], rows=1000, seed=seed)
        X, y = X.ewm(alpha=0.2).mean()[20:] * 3, y.ewm(alpha=0.2).mean()[20:] * 3
        low, high = bounds(fuzz(Ridge(), X, y, cv=TimeSeriesSplit(4)).compare([0, 1], [0]))[0]
        covered.append(low < 1 < high)
    assert np.mean(covered) >= 0.85  # intervals over single rows would cover about two in three


def test_the_auc_has_about_the_bootstraps_interval():
    X, y = regression([1, 0.7], rows=400)
    y, rng = (y > 0).to_numpy(), np.random.default_rng(0)
    study = fuzz(LogisticRegression(), X, y, scoring="roc_auc", cv=StratifiedKFold(5))
    both, one = (
        cross_val_predict(LogisticRegression(), X[columns], y, method="decision_function")
        for columns in (["c0", "c1"], ["c0"])
    )

    def gap(rows):
        first, second = rows[y[rows], None], rows[~y[rows]]
        return np.mean(both[first] > both[second]) - np.mean(one[first] > one[second])

    tests = [test for _, test in StratifiedKFold(5).split(X, y)]
    spread = np.std([np.mean([gap(rng.choice(t, len(t))) for t in tests]) for _ in range(500)])
    width = np.ptp(bounds(study.compare([0, 1], [0])))
    assert width == pytest.approx(2 * 1.96 * spread, rel=0.1)


def test_one_rare_row_a_fold_proves_nothing():
    X, y = regression([0, 0, 0], rows=200)[0], np.arange(200) < 5
    X.loc[:4, "c0"] = 0.8
    study = fuzz(LogisticRegression(), X, y, scoring="roc_auc")
    assert study.recommended() == () and set(study.importance()["verdict"]) == {"undecided"}


def test_one_test_row_gives_no_confidence():
    study = fuzz(Refitted(), *regression([1, 0]), cv=[(np.arange(299), [299])])
    assert np.isinf(bounds(study.importance())).all() and study.honest_loss().high == np.inf
    assert set(study.importance()["verdict"]) == {"undecided"}


def test_a_higher_level_widens_the_intervals():
    study = fuzz(Ridge(), *regression([1, 0, 0]))
    wide, narrow = (bounds(study.reassess(level=level).importance()) for level in (0.99, 0.8))
    assert (np.ptp(wide, axis=1) > np.ptp(narrow, axis=1)).all()


def test_holm_is_statsmodels():
    p_values = np.random.default_rng(0).random(12) ** 4
    assert np.allclose(holm(p_values), multipletests(p_values, method="holm")[1])


@pytest.mark.parametrize("width", [1, 4])
def test_the_p_value_is_about_the_classical_one(width):
    X, y = regression([1] + [0.13 / np.sqrt(width)] * width, rows=800)
    classical = sm.OLS(y, sm.add_constant(X)).fit(cov_type="HC3").f_test(np.eye(width + 2)[2:])
    study = fuzz(LinearRegression(), X, y, {"rest": list(X)[1:]}, fixed=["c0"])
    z_scores = norm.isf(np.array([study.importance()["p_value"]["rest"], classical.pvalue]) / 2)
    assert z_scores[1] > 2 and z_scores[0] == pytest.approx(z_scores[1], rel=0.1)


def test_a_kernel_changes_no_verdict():
    X, y = regression([1, 0.2, 0.1])
    quick, slow = (fuzz(Ridge(solver=s, tol=1e-12), X, y, cv=5) for s in ("auto", "lsqr"))
    assert quick.landscape.source.throughput() and not slow.landscape.source.throughput()
    pd.testing.assert_frame_equal(quick.importance(), slow.importance(), rtol=1e-5)
    assert quick.honest_loss().value == pytest.approx(slow.honest_loss().value)


@pytest.mark.parametrize(("width", "budget"), [(4, None), (12, 100)])
def test_the_honest_loss_adds_at_most_a_quarter_to_the_fits(width, budget):
    Refitted.fits = 0
    study = fuzz(Refitted(), *regression([2, 2] + [0] * (width - 2), rows=100), budget=budget)
    searched = Refitted.fits
    study.recommended()
    before, estimate = Refitted.fits, study.honest_loss()
    assert Refitted.fits - before <= 0.25 * searched and estimate.low < 1.05 < estimate.high


def test_a_search_through_wide_noise_promises_nothing():
    ratios = []
    for seed in range(4):
        study = fuzz(Ridge(), *regression([0] * 30, rows=40, seed=seed), budget=120)
        losses = study.subsets(1)["loss"][0], study.honest_loss("best").value
        ratios.append(np.array(losses) / study.loss([]))
    own, expected = np.mean(ratios, axis=0)
    assert own < 0.8 and expected > 1


def test_the_best_subset_of_noise_has_an_honest_auc_of_a_half():
    scores = []
    for seed in range(16):
        X = regression([0] * 7, rows=60, seed=seed)[0]
        study = fuzz(LinearDiscriminantAnalysis(), X, np.arange(60) % 2, scoring="roc_auc", cv=5)
        scores.append([1 - study.subsets(1)["loss"][0], study.honest_loss("best").score])
    own, honest = np.mean(scores, axis=0)
    assert own > 0.6 and 0.45 <= honest <= 0.55


def test_the_honest_loss_is_nearer_the_truth_than_the_recommendations_own():
    results = []
    for seed in range(60):
        slopes = np.array([0.8] + [0.2] * 7)
        X, y = regression(slopes, rows=50, seed=seed)
        study = fuzz(LinearRegression(), X, y, cv=10)
        fitted = study.coefficients()["value"]
        missed = slopes - fitted.reindex(X.columns, fill_value=0)
        truth = 1 + missed @ missed + fitted.drop(X.columns, errors="ignore").sum() ** 2
        results.append([truth, study.loss(study.recommended()), study.honest_loss().value])
    truth, own, honest = np.mean(results, axis=0)
    assert own < 0.9 * truth and honest == pytest.approx(truth, rel=0.05)
