"""Stability against fresh samples, and on each kind of study."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor

import structural_fuzzing as sf


def sample(seed, slopes, rows=200):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, len(slopes))) + 0.5 * rng.normal(size=(rows, 1))
    return X, X @ slopes + rng.normal(size=rows)


def fuzz(X, y, model=None, **options):
    return sf.fuzz(model or LinearRegression(), X, y, progress=False, **{"cv": 5} | options)


def test_on_average_it_is_how_often_fresh_samples_recommend_each_dimension():
    studies = [fuzz(*sample(seed, [0.6, 0.25, 0.15, 0, 0])) for seed in range(40)]
    fresh = np.mean([np.isin(study.names, study.recommended()) for study in studies], axis=0)
    ours = np.mean([study.stability() for study in studies], axis=0)
    assert 0.2 < fresh[2] < 0.8
    np.testing.assert_allclose(ours, fresh, atol=0.15)


def test_a_clear_choice_is_stable_and_near_copies_make_it_fragile():
    X, y = sample(0, [1, 1, 0, 0], rows=1000)
    clear = fuzz(X, y)
    assert clear.stability().tolist() == [1, 1, 0, 0] and clear.stability().attrs["subset"] == 1
    assert "fragile" not in str(clear.summary())
    # Every row appears again with its two noisy measurements exchanged, so neither is better.
    measured = X[:, [1]] + 0.1 * np.random.default_rng(1).normal(size=(1000, 2))
    both_ways = np.column_stack([np.tile(X[:, 0], 2), np.vstack([measured, measured[:, ::-1]])])
    copies = fuzz(both_ways, np.tile(y, 2))
    assert copies.stability()["x0"] == 1 and copies.stability()[1:].max() < 0.9
    assert "fragile" in str(copies.summary())


def test_noise_is_seldom_recommended_again():
    shares = [fuzz(*sample(seed, np.zeros(6))).stability() for seed in range(8)]
    assert np.mean(shares) < 0.2


def test_groups_are_resampled_whole():
    X, y = sample(3, [0.6, 0.3, 0.2, 0], rows=60)
    rows = np.arange(60).repeat(10)
    shares = fuzz(X[rows], y[rows], groups=rows).stability()
    assert "groups" in repr(shares) and shares.attrs["subset"] < 0.7


def test_it_follows_costs_and_rules():
    X, y = sample(0, [1, 0, 1, 0], rows=400)
    X[:, 1] = X[:, 0]
    costs = {"x0": 5, "x1": 1, "x2": 1, "x3": 1}
    assert fuzz(X, y, costs=costs, requires={"x2": "x3"}).stability().tolist() == [0, 1, 1, 1]


def test_a_refitted_model_fits_no_new_subset():
    study = fuzz(*sample(0, [1, 1, 0]), KNeighborsRegressor(10))
    assert study.stability()[:2].min() > 0.95 and len(study.landscape.outcomes) == 8


def test_without_held_out_rows_it_says_so():
    rows = np.arange(200)
    with pytest.raises(ValueError, match="Stability needs held-out rows"):
        fuzz(*sample(0, [1, 0]), cv=[(rows, rows)]).stability()


def test_a_perfect_score_is_not_beaten_on_a_resample():
    X, _ = sample(0, np.zeros(6), rows=100)
    study = fuzz(X, X[:, 0] > 0, LogisticRegression(), scoring="roc_auc")
    assert study.recommended() == ("x0",) and study.stability().attrs["subset"] == 1
