"""Our own metrics, conversions and delivery of metadata change no answer of scikit-learn's."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn import linear_model as lm
from sklearn import metrics
from sklearn.cluster import KMeans
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.ensemble import AdaBoostRegressor, HistGradientBoostingRegressor
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    StratifiedKFold,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import RadiusNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

import structural_fuzzing as sf
from structural_fuzzing.refit.problem import make_problem

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(200, 3)), columns=list("abc"))
Y = X["a"] - 2 * X["b"] + 0.3 * RNG.normal(size=200)
WEIGHTS, SITES = RNG.exponential(size=200) ** 2, RNG.permutation(200) % 7
HALVES, MSE = KFold(2), "neg_mean_squared_error"
TREE = DecisionTreeRegressor(max_depth=3, random_state=0)


def fuzz(*arguments, cv=HALVES, **options):
    return sf.fuzz(*arguments, cv=cv, progress=False, **options)


def full_loss(model, table, y, **options):
    """The loss with every column, from a study of them as one dimension."""
    return fuzz(model, table, y, {"all": list(range(table.shape[1]))}, **options).loss("all")


def by_hand(model, table, y, scoring=MSE, cv=HALVES, **options):
    return -cross_val_score(model, table, y, scoring=scoring, cv=cv, **options).mean()


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


def weighted(scoring=MSE, request=True):
    return metrics.get_scorer(scoring).set_score_request(sample_weight=request)


# Metrics


def test_log_loss_is_clipped_at_the_models_own_precision():
    table, y = load_breast_cancer(return_X_y=True)
    single, double = (
        by_hand(GaussianNB(), table.astype(dtype), y, "neg_log_loss") for dtype in ("f4", "f8")
    )
    found = full_loss(GaussianNB(), table.astype("f4"), y, scoring="neg_log_loss")
    assert found == pytest.approx(single, rel=1e-5) and double > 1.2 * single


@pytest.mark.filterwarnings("ignore")
def test_an_invalid_candidate_of_a_search_never_wins():
    model = GridSearchCV(TREE, {"max_depth": [0, 5]}, cv=2)
    noise = Y.to_numpy()[::-1]
    assert full_loss(model, X, noise) == pytest.approx(by_hand(model, X, noise))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy", "f1_macro"])
def test_a_predicted_label_that_is_no_class_is_wrong(scoring):
    table, y = load_iris(return_X_y=True)
    model, cv = RadiusNeighborsClassifier(0.3, outlier_label=-1), StratifiedKFold(2)
    expected = 1 + by_hand(model, table, y, scoring, cv)
    assert full_loss(model, table, y, scoring=scoring, cv=cv) == pytest.approx(expected)


def test_a_scorer_may_read_the_index_of_y():
    def scoring(model, X, y):
        return -np.average((model.predict(X) - y) ** 2, weights=WEIGHTS[y.index - 1000])

    table, y = X.set_axis(X.index + 1000), Y.set_axis(X.index + 1000)
    expected = by_hand(TREE, table, y, scoring)
    assert full_loss(TREE, table, y, scoring=scoring) == pytest.approx(expected)


SMALL, CLASSES = X[:24], (Y[:24] > 0).astype(int)
NOT_MEANS = ["f1", "precision", "balanced_accuracy", "matthews_corrcoef", "f1_weighted"]


@pytest.mark.parametrize("scoring", [*NOT_MEANS, metrics.make_scorer(metrics.f1_score)])
def test_folds_too_small_for_a_metric_that_is_no_mean_over_rows(scoring):
    with pytest.raises(ValueError, match=r"not a mean over rows.* of one row.* larger folds"):
        fuzz(GaussianNB(), SMALL, CLASSES, scoring=scoring, cv=LeaveOneOut())
    subjects = 2 * (np.arange(24) % 3) + CLASSES
    with pytest.raises(ValueError, match=r"not a mean over rows.* only one class"):
        fuzz(GaussianNB(), SMALL, CLASSES, scoring=scoring, cv=LeaveOneGroupOut(), groups=subjects)


@pytest.mark.parametrize("scoring", ["neg_root_mean_squared_error", "neg_median_absolute_error"])
def test_one_row_is_too_few_for_a_root_or_a_median(scoring):
    with pytest.raises(ValueError, match="not a mean over rows"):
        fuzz(TREE, SMALL, Y[:24], scoring=scoring, cv=LeaveOneOut())


@pytest.mark.parametrize("scoring", ["accuracy", "f1_micro", metrics.get_scorer("accuracy")])
def test_a_mean_over_rows_may_leave_one_out(scoring):
    found = full_loss(GaussianNB(), SMALL, CLASSES, scoring=scoring, cv=LeaveOneOut())
    expected = by_hand(GaussianNB(), SMALL, CLASSES, "accuracy", LeaveOneOut())
    assert found == pytest.approx(expected + isinstance(scoring, str))


COUNTS = RNG.poisson(np.exp(1 + X["a"] / 2)) + 1
QUICK = {"n_estimators": 2, "n_jobs": 1}
POWERS = [
    (make_pipeline(StandardScaler(), lm.PoissonRegressor()), 1, "Poisson"),
    (GridSearchCV(lm.GammaRegressor(), {"alpha": [1]}, cv=2), 2, "gamma"),
    (lm.TweedieRegressor(power=1.3), 1.3, r"Tweedie deviance (power 1.3)"),
    (lm.TweedieRegressor(power=0), 0, "squared error"),
    (HistGradientBoostingRegressor(loss="poisson", max_iter=2), 1, "Poisson"),
    (LGBMRegressor(objective="tweedie", verbose=-1, **QUICK), 1.5, "Tweedie"),
    (XGBRegressor(objective="reg:tweedie", tweedie_variance_power=1.2, **QUICK), 1.2, "Tweedie"),
    (XGBRegressor(objective="count:poisson", **QUICK), 1, "Poisson"),
]


@pytest.mark.parametrize(("model", "power", "name"), POWERS)
def test_a_model_for_counts_is_scored_by_its_own_deviance(model, power, name):
    study = fuzz(model, X[["a"]], COUNTS)
    scorer = metrics.make_scorer(
        metrics.mean_tweedie_deviance, greater_is_better=False, power=power
    )
    assert study.loss("a") == pytest.approx(by_hand(model, X[["a"]], COUNTS, scorer), rel=1e-3)
    assert name in study.landscape.source.loss_name.label


def test_a_deviance_says_where_it_is_undefined():
    with pytest.raises(ValueError, match="gamma deviance is undefined where y is 0"):
        fuzz(lm.GammaRegressor(), X, COUNTS - 1)
    with pytest.raises(ValueError, match="needs predictions above zero"):
        fuzz(lm.Ridge(), X, np.exp(2 * X["a"]), scoring="neg_mean_poisson_deviance")


# Weights, groups and other arguments


@pytest.mark.parametrize("scaler", [None, True, False])
@pytest.mark.parametrize("ridge", [None, False])
def test_with_routing_each_step_gets_the_weights_unless_it_declines(scaler, ridge, routing):
    def write(scaler, ridge):
        return make_pipeline(
            StandardScaler().set_fit_request(sample_weight=scaler),
            lm.Ridge(50).set_fit_request(sample_weight=ridge),
        )

    explicit = write(scaler is not False, ridge is not False)
    expected = by_hand(explicit, X, Y, weighted(), params={"sample_weight": WEIGHTS})
    found = full_loss(write(scaler, ridge), X, Y, sample_weight=WEIGHTS)
    assert found == pytest.approx(expected)


def test_with_routing_a_search_scores_its_candidates_with_the_weights(routing):
    y = np.where(WEIGHTS > 2, 3 * X["c"], -3 * X["c"])  # the heavy rows go the other way
    ridge = lm.Ridge().set_fit_request(sample_weight=False)
    steps = make_pipeline(StandardScaler().set_fit_request(sample_weight=False), ridge)

    def search(scoring):
        return GridSearchCV(steps, {"ridge__alpha": [0.01, 1e5]}, scoring=scoring, cv=2)

    expected, unweighted = (
        by_hand(search(weighted(MSE, asks)), X, y, weighted(), params={"sample_weight": WEIGHTS})
        for asks in (True, False)
    )
    assert expected < 0.8 * unweighted
    assert full_loss(search(MSE), X, y, sample_weight=WEIGHTS) == pytest.approx(expected)


def test_with_routing_aliases_and_scorers_get_what_they_ask_for(routing):
    model = lm.Ridge().set_fit_request(sample_weight="trust")
    params = {"trust": WEIGHTS, "stake": WEIGHTS[::-1]}
    expected = by_hand(model, X, Y, weighted(request="stake"), params=params)
    found = full_loss(model, X, Y, scoring=weighted(request="stake"), params=params)
    assert found == pytest.approx(expected)
    with pytest.raises(TypeError, match=r"\['stake'\], which no step asks for"):
        fuzz(model, X, Y, params=params)


def test_with_routing_a_scorer_may_decline_the_weights(routing):
    model, scorer = lm.Ridge().set_fit_request(sample_weight=True), weighted(request=False)
    expected = by_hand(model, X, Y, scorer, params={"sample_weight": WEIGHTS})
    assert full_loss(model, X, Y, scoring=scorer, sample_weight=WEIGHTS) == pytest.approx(expected)


def test_with_routing_a_model_that_knows_nothing_of_it_still_runs():
    model = AdaBoostRegressor(n_estimators=2, random_state=0)
    with sklearn.config_context(enable_metadata_routing=True):
        found = full_loss(model, X, Y, cv=GroupKFold(2), groups=SITES)
    assert found == pytest.approx(by_hand(model, X, Y, cv=GroupKFold(2), groups=SITES))


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("classify", [False, True])
def test_a_model_that_splits_by_groups_gets_them_with_routing_off(classify, weights):
    y, scoring = (Y > 0, "neg_brier_score") if classify else (Y, MSE)
    inner = {"cv": GroupKFold(2), "scoring": scoring}
    model = lm.LogisticRegressionCV(Cs=3, **inner) if classify else lm.RidgeCV([1, 9, 99], **inner)
    found = full_loss(model, X, y, cv=GroupKFold(2), groups=SITES, sample_weight=weights)
    assert not sklearn.get_config()["enable_metadata_routing"]
    with sklearn.config_context(enable_metadata_routing=True):
        params = {"groups": SITES} | ({} if weights is None else {"sample_weight": weights})
        model.set_params(scoring=weighted(scoring)).set_fit_request(sample_weight=True)
        expected = by_hand(model, X, y, weighted(scoring), GroupKFold(2), params=params)
    assert found == pytest.approx(expected)


def test_params_follow_the_folds_and_lose_the_rows_of_weight_zero():
    model, kept = make_pipeline(StandardScaler(), lm.Ridge(50)), np.arange(200) % 4 > 0
    expected = by_hand(model, X[kept], Y[kept], params={"ridge__sample_weight": WEIGHTS[kept]})
    params = {"ridge__sample_weight": pl.Series(WEIGHTS)}
    assert full_loss(model, X, Y, sample_weight=kept, params=params) == pytest.approx(expected)


def test_a_study_keeps_the_configuration_that_it_was_made_under():
    with sklearn.config_context(enable_metadata_routing=True):
        model = lm.Ridge().set_fit_request(sample_weight="trust")
        study = fuzz(model, X, Y, params={"trust": WEIGHTS}, max_dims=1)
    expected = by_hand(lm.Ridge(), X[["a", "b"]], Y, params={"sample_weight": WEIGHTS})
    assert study.loss(["a", "b"]) == pytest.approx(expected)


# Tables


def test_whole_numbers_too_large_for_a_float_stay_apart():
    table = pd.DataFrame({"id": 2**60 + (X["b"] > 0), "half": (X["a"] > 0) / 2})
    model = make_pipeline(OneHotEncoder(), lm.Ridge())
    assert fuzz(model, table, Y).loss("id") == pytest.approx(by_hand(model, table[["id"]], Y), 1e-4)


def test_a_whole_number_is_a_label_where_labels_are_whole_numbers():
    study = fuzz(TREE, X.set_axis([1, 2, 3], axis=1), Y)
    assert study.loss([1]) == study.loss("1") == pytest.approx(by_hand(TREE, X[["a"]], Y))
    assert fuzz(TREE, X, Y).loss([1]) == pytest.approx(by_hand(TREE, X[["b"]], Y))


@pytest.mark.parametrize("argument", ["y", "groups", "sample_weight"])
def test_indexes_that_disagree_are_named(argument):
    arguments = {"y": Y.to_numpy()[1:], argument: Y.abs().iloc[:-1]}
    with pytest.raises(ValueError, match=rf"index of {argument} \(0, 1, 2, …\) .* X \(1, 2, 3"):
        fuzz(TREE, X.iloc[1:], **arguments)


def test_indexes_that_share_no_label_are_matched_by_position():
    named = X.set_axis([f"row {row}" for row in range(200)])
    assert fuzz(TREE, named, Y).subsets().equals(fuzz(TREE, X, Y).subsets())


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table])
def test_other_libraries_tables_keep_their_categories(convert):
    table = X[["a"]].assign(b=pd.cut(X["b"], [-9, -0.5, 0.5, 9], labels=list("xyz")))
    categories = make_column_selector(dtype_include="category")
    encode = make_column_transformer((OneHotEncoder(), categories), remainder="passthrough")
    model, others = make_pipeline(encode, TREE), convert(pd.DataFrame({"y": Y, "w": WEIGHTS}))
    expected = fuzz(model, table, Y, sample_weight=WEIGHTS)
    found = fuzz(model, convert(table), others["y"], sample_weight=others["w"])
    assert found.subsets().equals(expected.subsets()) and len(found.subsets()) == 4
    kept = sf.SubsetSelector(model, cv=2).fit(convert(table), others["y"]).transform(convert(table))
    assert kept.equals(convert(table))


@pytest.mark.parametrize("model", [TREE, lm.Ridge()])
def test_dates_beside_numbers_are_named_at_the_start(model):
    table = X.assign(day=pd.date_range("2020-01-01", periods=200))
    with pytest.raises(ValueError, match=r"dates or durations in \['day'\]"):
        make_problem(model, table, Y)
    assert len(fuzz(model, table, Y, {"a": "a", "b": "b"}).subsets()) == 4


def test_a_dictionary_of_keys_and_decimal_targets():
    expected = fuzz(TREE, X.to_numpy(), Y).subsets()
    assert fuzz(TREE, sparse.dok_array(X.to_numpy()), Y.map(Decimal)).subsets().equals(expected)


REFUSALS = [
    ((KMeans(2), X), "KMeans learns without a target.* takes a regressor, a classifier or a surv"),
    ((make_pipeline(StandardScaler(), KMeans(2)), X, Y), "KMeans learns without a target"),
    ((TREE, np.ones((200, 4, 4)), Y), r"shape \(200, 4, 4\).* X.reshape.* feature_groups"),
]


@pytest.mark.parametrize(("arguments", "cause"), REFUSALS)
def test_a_refusal_says_what_we_take(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        fuzz(*arguments)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"params": [1]}, "params must be a dict"),
        ({"params": {"groups": SITES}}, "as groups="),
        ({"params": {"sample_weight": WEIGHTS}, "sample_weight": WEIGHTS}, "given twice"),
        ({"params": {"speed": 1}}, "unexpected keyword argument 'speed'"),
    ],
)
def test_bad_params(options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        fuzz(TREE, X, Y, **options)


def test_rules_reach_the_study():
    table = X.assign(ab=X["a"] * X["b"])
    rules = {"fixed": "a", "requires": {"ab": ["a", "b"]}, "exclusive": [["b", "c"]]}
    assert set(fuzz(TREE, table, Y, **rules).subsets()["dims"]) == {(), ("b",), ("c",), ("b", "ab")}
