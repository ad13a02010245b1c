"""Default folds on tables in any order, and rows that are not independent."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from test_study import fuzz, regression

from structural_fuzzing.inference.nested import nested_splits


def test_a_table_sorted_by_site_needs_the_site():
    X, y = regression([1, 0], rows=200)
    site = np.repeat(range(5), 40)
    X = X.join(pd.get_dummies(site, prefix="site", drop_first=True))
    groups = {"c0": ["c0"], "c1": ["c1"], "site": list(X.filter(like="site"))}
    study = fuzz(LinearRegression(), X, y + np.array([0, 20, -15, 8, 30])[site], groups)
    assert study.importance()["verdict"]["site"] == "needed"
    assert study.honest_loss().value == pytest.approx(1, abs=0.25)
    assert "Neighbouring" not in study.summary()


def test_a_number_shuffles_by_the_seed_and_a_splitter_is_obeyed():
    X, y = regression([1], rows=100)
    first, again, other = (fuzz(Ridge(), X, y, cv=5, random_state=s).splits for s in (1, 1, 2))
    assert len(first) == 5 and np.ptp(first[0][1]) > 50
    assert np.array_equal(first[0][1], again[0][1]) and not np.array_equal(first[0][1], other[0][1])
    assert list(fuzz(Ridge(), X, y, cv=KFold(5)).splits[0][1]) == list(range(20))


def test_classes_are_kept_in_proportion_and_groups_whole():
    X, y, groups = regression([1], rows=100)[0], np.arange(100) < 20, np.arange(100) // 4
    for train, test in fuzz(LogisticRegression(), X, y, groups=groups).splits:
        assert y[test].sum() == 4 and not set(groups[train]) & set(groups[test])


def test_the_shuffle_is_repeated_only_where_rows_are_few_and_fits_cheap():
    few, many = regression([1, 0], rows=100), regression([1, 0], rows=6000)
    assert "(5 folds, 20 times)" in fuzz(Ridge(), *few).summary()
    assert len(fuzz(Ridge(), *many).splits) == len(fuzz(DecisionTreeRegressor(), *few).splits) == 5
    assert (
        "(10 folds, 5 times)"
        in fuzz(Ridge(), *few, cv=RepeatedKFold(n_splits=10, n_repeats=5)).summary()
    )


def test_the_splits_refer_to_the_users_rows_when_some_have_no_weight():
    X, y = regression([1, 1], rows=60)
    weights = np.arange(60) % 3 > 0
    study = fuzz(Ridge(), X, y, sample_weight=weights * 1.0)
    scores = cross_val_score(Ridge(), X, y, cv=study.splits, scoring="neg_mean_squared_error")
    assert study.loss(["c0", "c1"]) == pytest.approx(-scores.mean())


def drifting(rows=600):
    X, y = regression([1, 0], rows=rows)
    return X, X["c0"] + (y - X["c0"]).ewm(alpha=0.2).mean() * 3


def test_a_time_index_keeps_runs_together_and_counts_them():
    X, y = drifting()
    days = pd.date_range("2020-01-01", periods=600)
    plain, series = fuzz(Ridge(), X, y), fuzz(Ridge(), X.set_axis(days), y.set_axis(days))
    assert [np.ptp(test) for _, test in series.splits] == [119] * 5
    assert "runs of consecutive rows" in series.importance().attrs["note"]
    widths = [study.honest_loss().high - study.honest_loss().low for study in (plain, series)]
    assert widths[1] > 1.4 * widths[0]
    assert "Neighbouring rows" in plain.summary() and "groups=" in plain.summary()
    assert "Neighbouring rows" not in series.summary()


def test_a_table_sorted_by_its_target_raises_no_alarm():
    X, y = regression([1, 0])
    for model, target in (Ridge(), y), (LogisticRegression(), y > 0):
        order = target.sort_values(kind="stable").index
        assert "Neighbouring" not in fuzz(model, X.loc[order], target.loc[order]).summary()


@pytest.mark.parametrize("classes", [False, True])
def test_copies_of_rows_are_refused_until_they_are_grouped(classes):
    X, y = regression([0, 0, 0], rows=100)
    X, y = pd.concat([X, X]), pd.concat([y, y])
    model, y = (DecisionTreeClassifier(), y > 0) if classes else (DecisionTreeRegressor(), y)
    with pytest.raises(ValueError, match=r"copies.*positions 0 and 100.*groups="):
        fuzz(model, X, y)
    assert fuzz(model, X, y, groups=X.index).recommended() == ()


def test_rows_that_repeat_by_chance_pass():
    rng = np.random.default_rng(0)
    answers = rng.integers(3, size=(300, 3))
    assert fuzz(DecisionTreeClassifier(), answers, answers[:, 0] > 0).recommended() == ("x0",)
    dose = np.repeat(np.linspace(-3, 3, 30), 10)
    powers = np.column_stack([dose, dose**2, dose**3])
    assert "x0" in fuzz(LogisticRegression(), powers, dose > rng.logistic(size=300)).recommended()


def test_leaving_one_out_of_many_rows_is_refused():
    with pytest.raises(ValueError, match="limit for 20,000 rows is 1,250 folds"):
        fuzz(Ridge(), *regression([1, 0, 0], rows=20_000), cv=LeaveOneOut())


@pytest.mark.parametrize(
    "cv",
    [
        None,
        2,
        10,
        LeaveOneOut(),
        RepeatedKFold(n_repeats=3),
        ShuffleSplit(1),
        ShuffleSplit(12, test_size=0.3),
        TimeSeriesSplit(3),
        TimeSeriesSplit(8, gap=2),
        GroupKFold(2),
        LeaveOneGroupOut(),
    ],
)
def test_no_outer_row_takes_part_in_the_choice(cv):
    groups = np.arange(120) // 10 if "Group" in repr(cv) else None
    study = fuzz(Ridge(), *regression([2, 0], rows=120), cv=cv, groups=groups)
    units = np.arange(120) if groups is None else groups
    for (train, test), inner in nested_splits(study.landscape.source):
        assert not set(units[train]) & set(units[test])
        assert train.max() < test.min() or "Time" not in repr(cv)
        for fit, check in inner:
            assert set(fit) | set(check) <= set(train) and not set(units[fit]) & set(units[check])
    assert study.honest_loss().low < 1 < study.honest_loss().high
