"""`SubsetSelector` as a scikit-learn transformer."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, PredefinedSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import estimator_checks

import structural_fuzzing as sf

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(120, 4)), columns=list("abcd"))
NOISE = RNG.normal(size=120)
Y = 3 * X["b"] + 2 * X["d"] + NOISE / 2
DEFAULT = sf.SubsetSelector(Ridge())
A_WEIGHT_IS_ONE_ROW = (
    "Copies of a row would be on both sides of a split, so they are refused; "
    "and a weight of two is one row of evidence where a repeated row is two."
)

pytestmark = pytest.mark.filterwarnings("ignore:Nothing beats the null model")


def expected_failures(estimator):
    kinds = ("dense", "sparse")
    return {f"check_sample_weight_equivalence_on_{k}_data": A_WEIGHT_IS_ONE_ROW for k in kinds}


@estimator_checks.parametrize_with_checks([DEFAULT], expected_failed_checks=expected_failures)
def test_scikit_learns_checks(estimator, check, request):
    if "equivalence_on_sparse_data" in request.node.name:
        pytest.xfail(A_WEIGHT_IS_ONE_ROW)  # without running it: no kernel serves its 30 columns
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
    ],
)
def test_scikit_learns_checks_of_names(check):
    check("SubsetSelector", DEFAULT)


def test_for_the_best_subset_a_weight_is_a_repeated_row():
    counts, fold = np.arange(120) % 3, np.arange(120) % 2
    rows = np.repeat(np.arange(120), counts)
    weighted = sf.SubsetSelector(Ridge(), select="best", cv=PredefinedSplit(fold))
    repeated = sf.SubsetSelector(Ridge(), select="best", cv=PredefinedSplit(fold[rows]))
    weighted.fit(X, Y, sample_weight=counts)
    repeated.fit(X.iloc[rows], Y.iloc[rows])
    assert weighted.dims_ == repeated.dims_
    np.testing.assert_allclose(weighted.study_.survey.losses, repeated.study_.survey.losses)


def test_it_has_the_options_of_fuzz():
    options = inspect.signature(sf.fuzz).parameters
    of_fit = {"X", "y", "groups", "sample_weight", "params"}
    assert set(DEFAULT.get_params(deep=False)) == set(options) - of_fit | {"select"}


def test_recommended_or_best():
    y = Y + X["a"] / 8  # enough to lower the loss, and too little to show that it does
    study = sf.fuzz(Ridge(), X, y)
    recommended, best = (sf.SubsetSelector(Ridge(), select=s) for s in ("recommended", "best"))
    assert recommended.fit_transform(X, y).equals(X[["b", "d"]])
    assert recommended.dims_ == study.recommended() == ("b", "d")
    assert best.fit(X, y).dims_ == study.subsets(1)["dims"][0] != ("b", "d")
    assert best.study_.subsets().equals(study.subsets())
    with pytest.raises(ValueError, match="select must be"):
        sf.SubsetSelector(Ridge(), select="smallest").fit(X, Y)


def test_groups_of_columns_and_fixed_columns():
    selector = sf.SubsetSelector(Ridge(), {"pair": ["d", "b"], "rest": ["a"]}, fixed="c").fit(X, Y)
    assert selector.dims_ == ("pair",) and list(selector.get_feature_names_out()) == list("bcd")


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_arrays_and_sparse_matrices(convert):
    kept = sf.SubsetSelector(Ridge()).fit_transform(convert(X), Y)
    assert type(kept) is type(convert(X)) and abs(kept - convert(X[["b", "d"]])).max() == 0


@pytest.mark.parametrize("labels", [list("abcd"), [3, 1, 2, 0], [0, "b", 2.5, "d"]])
def test_columns_in_another_order_are_refused(labels):
    table = X.set_axis(labels, axis=1)
    selector = sf.SubsetSelector(Ridge()).fit(table, Y)
    assert selector.transform(table).equals(table.iloc[:, [1, 3]])
    for other in (table.iloc[:, ::-1], table.iloc[:, 1:], table.assign(e=0)):
        with pytest.raises(ValueError, match="feature names should match"):
            selector.transform(other)


def test_strings_and_gaps_pass_through_a_pipeline():
    table = X.assign(d=np.where(X["d"] > 0, "up", "down"), b=X["b"].mask(X.index < 3))
    prepare = make_column_transformer(
        (SimpleImputer(), make_column_selector(dtype_include="number")),
        (OneHotEncoder(), make_column_selector(dtype_exclude="number")),
    )
    model = make_pipeline(prepare, Ridge())
    whole = make_pipeline(sf.SubsetSelector(model, cv=2, max_dims=2), model).fit(table, Y)
    assert whole[0].transform(table).equals(table[["b", "d"]]) and whole.score(table, Y) > 0.8


def test_groups_and_weights_reach_the_study():
    groups, weights = np.arange(120) // 10, (np.arange(120) % 2) * 2.0
    y = np.where(weights, Y, 100 * X["c"])
    selector = sf.SubsetSelector(Ridge()).fit(X, y, groups=groups, sample_weight=weights)
    study = sf.fuzz(Ridge(), X, y, groups=groups, sample_weight=weights)
    assert selector.dims_ == ("b", "d") and selector.study_.subsets().equals(study.subsets())
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(sf.SubsetSelector(Ridge()).set_fit_request(groups=True), Ridge())
        search = GridSearchCV(model, {}, cv=GroupKFold(2)).fit(X, Y, groups=groups)
    assert "120 rows in 12 groups" in search.best_estimator_[0].study_.summary()


def test_an_empty_recommendation_keeps_the_best_single_dimension():
    with pytest.warns(UserWarning, match="Nothing beats the null model"):
        selector = sf.SubsetSelector(Ridge()).fit(X, NOISE)
    options = {"scoring": "neg_mean_squared_error", "cv": selector.study_.splits}
    scores = {c: cross_val_score(Ridge(), X[[c]], NOISE, **options).mean() for c in X}
    assert selector.study_.recommended() == () and selector.dims_ == (max(scores, key=scores.get),)
    with_fixed = sf.SubsetSelector(Ridge(), fixed="c").fit(X, NOISE)
    assert with_fixed.dims_ == () and list(with_fixed.transform(X)) == ["c"]


@pytest.mark.parametrize(("y", "least", "most"), [(Y, 0.95, 1), (NOISE, -0.5, 0.05)])
def test_under_a_grid_search(y, least, most):
    grid = {
        "subsetselector__select": ["recommended", "best"],
        "subsetselector__estimator__alpha": [0.1, 10],
    }
    model = make_pipeline(sf.SubsetSelector(Ridge()), Ridge())
    search = GridSearchCV(model, grid, cv=3, error_score="raise").fit(X, y)
    assert all(least < score < most for score in search.cv_results_["mean_test_score"])


def test_a_fitted_selector_can_be_saved_with_its_study(tmp_path):
    selector = sf.SubsetSelector(Ridge(), cache=tmp_path / "cache").fit(X, Y)
    summary = selector.study_.summary()
    loaded = pickle.loads(pickle.dumps(selector))
    assert loaded.transform(X).equals(X[["b", "d"]]) and loaded.study_.summary() == summary
