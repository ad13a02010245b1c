"""Steps that are fitted once for each fold, against the whole pipeline on each subset."""

import numpy as np
import pandas as pd
import pytest
from benchmarks.tables import mixed_table, ordinary
from kernel_oracle import Case
from scipy import sparse
from sklearn import preprocessing as pre
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

from structural_fuzzing.refit import prepared as module

TREE = DecisionTreeRegressor(max_depth=3, random_state=0)
TEXT = make_column_selector(dtype_exclude="number")


def table(levels=(3, 4), rows=90):
    X, signal = mixed_table(rows, numbers=2, levels=levels)
    return X, signal + np.random.default_rng(0).normal(0, 0.5, rows)


def one_hot(**options):
    return pre.OneHotEncoder(**{"handle_unknown": "ignore"} | options)


def encoded(encoder, rest, *later):
    return make_pipeline(make_column_transformer((encoder, TEXT), remainder=rest), *later)


def is_prepared(case):
    return case.landscape.source.prepared.serves_refits


NUMERIC = {
    "indicator": [SimpleImputer(add_indicator=True), pre.MinMaxScaler()],
    "gaps kept": [pre.RobustScaler(), SimpleImputer(strategy="constant", fill_value=9)],
    "power": [pre.StandardScaler(), pre.PowerTransformer(), SimpleImputer()],
    "splines": [SimpleImputer(), pre.SplineTransformer(n_knots=3)],
    "bins": [SimpleImputer(), pre.KBinsDiscretizer(3, strategy="uniform"), pre.MaxAbsScaler()],
    "function": [SimpleImputer(), "passthrough", pre.FunctionTransformer(np.arcsinh)],
    "nested": [make_pipeline(SimpleImputer(), pre.StandardScaler(), pre.Binarizer())],
}


@pytest.mark.parametrize("model", [TREE, Ridge()], ids=["tree", "ridge"])
@pytest.mark.parametrize("name", NUMERIC)
def test_numeric_steps(name, model):
    case = Case(make_pipeline(*NUMERIC[name], model), *table(levels=()), cv=2)
    case.check(1e-5 if name in ("bins", "power") else 1e-9)
    assert is_prepared(case)
    assert bool(case.kernel) == (model is not TREE)


ENCODERS = {
    "drop": one_hot(drop="first", sparse_output=False),
    "rare": one_hot(min_frequency=15, handle_unknown="infrequent_if_exist"),
    "ordinal": pre.OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2
    ),
    "filled": make_pipeline(SimpleImputer(strategy="most_frequent"), one_hot()),
}


@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize("model", [TREE, LinearRegression()], ids=["tree", "least squares"])
@pytest.mark.parametrize("name", ENCODERS)
def test_categories_with_gaps_and_a_level_that_only_one_row_has(name, model):
    X, y = table()
    X.loc[::9, "c0"] = np.nan
    X.loc[4, "c1"] = "alone"
    X = X.astype({"c1": "category", "n1": "Float64"})[["c0", "n0", "c1", "n1"]]
    case = Case(encoded(ENCODERS[name], SimpleImputer(), model), X, y, cv=2)
    case.check(1e-7, [4, 11, 15])
    assert is_prepared(case)
    assert model is TREE or case.refitted <= {4}  # which may come sparse


def test_branches_by_name_position_and_mask_with_groups_and_unused_columns():
    X, y = table()
    X["id"] = [f"row {row}" for row in range(len(X))]
    front = make_column_transformer(
        (one_hot(), ["c1", "c0"]),
        (SimpleImputer(), slice(0, 2)),
        (SimpleImputer(strategy="constant"), np.arange(5) == 1),
    )
    options = {"feature_groups": {"a": ["n1", "c0"], "b": ["c1", "n1"]}, "fixed": ["n0"]}
    case = Case(make_pipeline(front, TREE), X, y, cv=2, **options)
    for mask in range(4):
        ours, theirs = case.landscape.source.prepared.fit(mask, 1), case.problem.fit(mask, 1)
        np.testing.assert_array_equal(ours[1], theirs[0][0].transform(theirs[1]))


@pytest.mark.parametrize("model", [SVR(), Ridge(), LogisticRegression()], ids=type)
def test_weights_reach_the_steps_that_take_them(model):
    X, y = table(levels=())
    weights = np.random.default_rng(0).uniform(0.1, 5, len(y))
    y = y > 0 if isinstance(model, LogisticRegression) else y
    pipeline = make_pipeline(pre.StandardScaler(), model)
    case = Case(pipeline, X.fillna(0).to_numpy(), y, cv=2, sample_weight=weights)
    case.check(1e-3 if y.dtype == bool else 1e-9)
    assert is_prepared(case)


def test_each_step_is_fitted_once_a_fold_and_never_sees_a_test_row(monkeypatch):
    seen, fit = [], pre.StandardScaler.fit
    monkeypatch.setattr(
        pre.StandardScaler, "fit", lambda self, X, y=None: seen.append(len(X)) or fit(self, X)
    )
    case = Case(ordinary(TREE), *table(), cv=3)
    case.landscape.losses(case.masks)
    assert seen == [60] * 4  # three folds, and the check of the full model


def test_a_subset_comes_sparse_just_when_scikit_learn_would_make_it_so():
    case = Case(ordinary(KNeighborsRegressor()), *table(levels=(2, 9)), cv=2)
    prepared = case.landscape.source.prepared
    formats = [sparse.issparse(prepared.fit(mask, 0)[1]) for mask in (4, 8, 11, 12)]
    assert formats == [False, True, True, True]
    case.check(1e-10, [4, 8, 11, 12])


@pytest.mark.parametrize("scaled", [True, False])
def test_ridge_on_a_sparse_matrix_is_refitted_where_its_solver_stops_early(scaled):
    X, y = table(levels=(12,), rows=300)
    X["n0"] = 1e5 * X["n0"] / X["n0"].std()
    numbers = make_pipeline(SimpleImputer(), pre.StandardScaler() if scaled else None)
    case = Case(encoded(one_hot(), numbers, Ridge()), X, y, cv=2)
    case.check(1e-3)
    assert case.refitted == (set() if scaled else {4, 5, 6, 7})


@pytest.mark.parametrize(
    "later", [[LinearDiscriminantAnalysis()], [pre.StandardScaler(), LogisticRegression()]]
)
def test_a_subset_that_scikit_learn_refuses_as_sparse_fails_here_too(later):
    X, y = table(levels=(6,))
    case = Case(encoded(one_hot(), SimpleImputer(), *later), X, y > 0, cv=2)
    case.check(1e-3, [3, 7])
    with pytest.raises(ValueError, match=r"[Ss]parse"):
        case.expected(4)
    assert np.isnan(case.landscape.losses([4])).all()


@pytest.mark.parametrize("model", [TREE, Ridge()], ids=["tree", "ridge"])
def test_a_step_that_fails_on_one_fold_fails_only_the_subsets_with_its_column(model):
    X, y = table()
    X.loc[89, "c1"] = "alone"
    splits = [(np.arange(30, 90), np.arange(30)), (np.arange(60), np.arange(60, 90))]
    case = Case(encoded(one_hot(handle_unknown="error"), SimpleImputer(), model), X, y, cv=splits)
    case.check(1e-9, [3, 7])
    assert np.isnan(case.landscape.losses([8, 15])).all()


class Leaky(pre.StandardScaler):
    def transform(self, X):
        return super().transform(X).cumsum(axis=1)


@pytest.mark.parametrize(
    "step",
    [Leaky(), PCA(), KNNImputer(), pre.Normalizer(), pre.FunctionTransformer(np.fliplr)],
    ids=lambda step: type(step).__name__,
)
def test_only_the_steps_before_one_that_mixes_columns_are_prepared(step):
    case = Case(make_pipeline(SimpleImputer(), step, Ridge()), *table(levels=()), cv=2)
    case.check(1e-9)
    assert len(case.landscape.source.prepared.front) == 1
    assert case.kernel is None


def test_a_scorer_that_reads_the_table_gets_the_users_own_columns():
    def scorer(model, X, y):
        return -float(isinstance(X, pd.DataFrame))

    case = Case(ordinary(TREE), *table(), cv=2, scoring=scorer)
    assert case.landscape.losses([5]) == [1]


@pytest.mark.parametrize("model", [TREE, Ridge()], ids=["tree", "ridge"])
def test_a_real_fit_catches_a_step_that_was_read_wrongly(model, monkeypatch):
    read = module.read_step
    monkeypatch.setattr(module, "read_step", lambda _, *rest: read(SimpleImputer(), *rest))
    pipeline = make_pipeline(SimpleImputer(strategy="constant"), model)
    case = Case(pipeline, *table(levels=()), cv=2)
    case.check(1e-10)
    assert not is_prepared(case)
    assert case.kernel is None
