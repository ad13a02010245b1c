"""`HeldOutCombinations` against scikit-learn's splitters, and inside its searches."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy.sparse import csr_array, csr_matrix
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, cross_val_score

import structural_fuzzing as sf


@pytest.fixture
def X():
    rng = np.random.default_rng(0)
    columns = {"x": rng.normal(size=90), "a": rng.integers(0, 3, 90), "b": rng.integers(0, 3, 90)}
    return pd.DataFrame(columns, index=rng.permutation(90) // 2)


def as_lists(splits):
    return [(train.tolist(), test.tolist()) for train, test in splits]


def test_every_way_to_give_the_factors_leaves_one_cell_out(X):
    expected = as_lists(LeaveOneGroupOut().split(X, groups=3 * X["a"] + X["b"]))
    table, other = X[["a", "b"]], X[["x"]]
    pairs = list(zip(X["a"], X["b"], strict=True))
    for factors, data, groups in [
        (["a", "b"], X, None),
        (table.columns, X, None),
        ([1, 2], X, None),
        (["a", "b"], pl.from_pandas(X), None),
        (pl.from_pandas(table), other, None),
        ([1, 2], X.to_numpy(), None),
        ([1, 2], X.to_numpy().tolist(), None),
        ([1, 2], csr_matrix(X), None),
        ([1, 2], csr_array(X), None),
        (table, other, None),
        (table.to_numpy(), other, None),
        (None, table.astype(str), None),
        (None, other, table),
        (None, other, table.to_numpy()),
        (None, other, pairs),
        (None, other, pd.Series(pairs)),
        (None, other, pd.MultiIndex.from_frame(table)),
    ]:
        cv = sf.HeldOutCombinations(factors)
        assert as_lists(cv.split(data, None, groups)) == expected
        assert cv.get_n_splits(data, None, groups) == 9


def test_listed_cells_make_one_split_however_they_are_written(X):
    hidden = (X["a"] + X["b"] == 1).to_numpy()
    expected = [(np.flatnonzero(~hidden).tolist(), np.flatnonzero(hidden).tolist())]
    for held_out in [
        [(0, 1), (1, 0)],
        iter([[0.0, 1.0], [1, 0], [1, 0]]),
        np.array([[0, 1], [1, 0]]),
        [{"b": 1, "a": 0}, {"a": 1, "b": 0}],
        X[hidden],
    ]:
        cv = pickle.loads(pickle.dumps(sf.HeldOutCombinations(["a", "b"], held_out)))
        assert as_lists(cv.split(X)) == as_lists(cv.split(X)) == expected
        assert cv.get_n_splits() == 1


def test_it_serves_scikit_learn_with_and_without_metadata_routing(X):
    y, table, cv = X["a"] * X["b"] + X["x"], X[["a", "b"]], sf.HeldOutCombinations()
    cell = 3 * X["a"] + X["b"]
    expected = cross_val_score(Ridge(), X, y, groups=cell, cv=LeaveOneGroupOut())
    search = GridSearchCV(Ridge(), {"alpha": [1]}, cv=cv).fit(X, y, groups=table)
    assert search.best_score_ == pytest.approx(expected.mean())
    with sklearn.config_context(enable_metadata_routing=True):
        routed = cross_val_score(Ridge(), X, y, cv=cv, params={"groups": table})
    assert routed == pytest.approx(expected)


def test_no_subject_lies_on_both_sides(X):
    cv = sf.HeldOutCombinations(["a", "b"])
    nested = 6 * X["a"] + 2 * X["b"] + (X["x"] > 0)
    assert as_lists(cv.split(X, groups=nested)) == as_lists(cv.split(X))
    with pytest.raises(ValueError, match="group 'shared' has rows on both sides"):
        cv.split(X, groups=nested.astype(str).mask(X["a"] == 0, "shared"))


def test_bad_splits_are_refused_before_the_first_is_drawn(X):
    with pytest.raises(ValueError, match="whole level a=2"):
        sf.HeldOutCombinations(["a", "b"], [(2, 0), (2, 1), (2, 2)]).split(X)
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        sf.HeldOutCombinations(X[["a", "b"]]).split(X.iloc[:50])
    with pytest.raises(ValueError, match="Unknown column 'a'"):
        sf.HeldOutCombinations(["a", "b"]).split(X.to_numpy())
    with pytest.raises(ValueError, match="factor 2 is missing"):
        sf.HeldOutCombinations([1, 2]).split(csr_array(X.assign(b=X["b"].replace(1, np.nan))))
    with pytest.raises(ValueError, match="pass `X` or `groups`"):
        sf.HeldOutCombinations(["a", "b"]).get_n_splits()
