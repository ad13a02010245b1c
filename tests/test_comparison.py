"""Comparisons on several metrics, against scikit-learn and DeLong."""

import numpy as np
import pytest
from benchmarks.added_value import patients, trial
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer, matthews_corrcoef
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB

import structural_fuzzing as sf

X, y = patients(np.random.default_rng(0), 300, slope=1, intercept=0)


@pytest.fixture(scope="module")
def study():
    return sf.fuzz(LogisticRegression(), X, y, cv=5, progress=False)


def test_scores_equal_cross_val_score_in_the_order_given():
    study = sf.fuzz(GaussianNB(), X, y, cv=3, progress=False)
    scorers = ["neg_log_loss", "roc_auc", make_scorer(matthews_corrcoef)]
    subsets = [[0], [0, 2], [1]]
    table = study.compare(*subsets, scoring=scorers)
    by_hand = np.array(
        [
            [
                cross_val_score(GaussianNB(), X[:, columns], y, cv=study.splits, scoring=s).mean()
                for s in scorers
            ]
            for columns in subsets
        ]
    )
    by_hand[:, 0] *= -1
    assert list(table["metric"][:3]) == ["log loss", "AUC", "matthews_corrcoef"]
    assert list(table["dims"][::3]) == [("x0",), ("x0", "x2"), ("x1",)]
    np.testing.assert_allclose(table["score"], by_hand.ravel())
    np.testing.assert_allclose(table["difference"][3:], (by_hand[1:] - by_hand[0]).ravel())
    assert table.eval("score_low < score < score_high").all()
    assert table[3:].eval("low < difference < high").all()


def test_the_studys_own_metric_gives_its_own_interval(study):
    plain = study.compare([0], [0, 2])
    named = study.compare([0], [0, 2], scoring={"calibration": "neg_brier_score"})
    assert list(named["metric"]) == ["calibration"] * 2
    np.testing.assert_allclose(
        named[["difference", "low", "high"]][1:], plain[["gap", "low", "high"]]
    )


def test_the_interval_for_a_gain_in_auc_covers_and_is_as_wide_as_delongs():
    covered, _, width = np.array([trial(seed, 400, 0.5, -0.5) for seed in range(12)]).T
    assert covered.sum() >= 10 and 0.9 < np.median(width) < 1.2


@pytest.mark.parametrize(
    ("scoring", "message"),
    [([], "at least one"), (["roc_auc", "auk"], "Unknown scoring 'auk'"), ({"f1"}, "as a list")],
)
def test_bad_scorers_are_named(study, scoring, message):
    with pytest.raises((TypeError, ValueError), match=message):
        study.compare([0], [1], scoring=scoring)


def test_a_forbidden_subset_is_refused_on_any_metric():
    study = sf.fuzz(LogisticRegression(), X, y, cv=3, requires={"x2": "x1"}, progress=False)
    for scoring in (None, "roc_auc"):
        with pytest.raises(ValueError, match="'x2' requires 'x1'"):
            study.compare([0], [0, 2], scoring=scoring)
