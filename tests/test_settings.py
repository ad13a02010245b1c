"""Settings that name columns are rewritten for each subset, or refused before any fit."""

import inspect
import re

import numpy as np
import pandas as pd
import pytest
import sklearn
from imblearn.over_sampling import SMOTE, SMOTEN, SMOTENC
from imblearn.pipeline import make_pipeline as with_sampler
from imblearn.utils.testing import all_estimators as all_samplers
from lightgbm import LGBMRegressor
from lightgbm.basic import _ConfigAliases
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer as by_column
from sklearn.decomposition import PCA
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import BaggingRegressor, HistGradientBoostingRegressor, StackingRegressor
from sklearn.feature_selection import RFE
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    OneHotEncoder,
    OrdinalEncoder,
    SplineTransformer,
    StandardScaler,
)
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import all_estimators
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis
from xgboost import XGBRegressor

import structural_fuzzing as sf
from structural_fuzzing.landscape import Landscape
from structural_fuzzing.refit.problem import make_problem
from structural_fuzzing.refit.settings import SETTINGS
from structural_fuzzing.refit.source import RefitSource

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(200, 3)), columns=list("abc"))
Y = X["a"] - 2 * X["b"] + X["b"] * X["c"] + 0.3 * RNG.normal(size=200)
CODED = X.assign(c=np.digitize(X["c"], [-0.7, 0, 0.7]) * 3 % 4)
SPLIT = [(np.arange(120), np.arange(120, 200))]
SIGN, SIZE = {"a": 1, "b": 0, "c": -1}, {"a": 2, "b": 3, "c": 5}

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


def xgboost(**options):
    return XGBRegressor(n_estimators=3, max_depth=3, n_jobs=1, random_state=0, **options)


def lightgbm(**options):
    return LGBMRegressor(n_estimators=3, min_child_samples=3, n_jobs=1, verbose=-1, **options)


def boosting(**options):
    return HistGradientBoostingRegressor(max_iter=2, min_samples_leaf=3, **options)


def tree(**options):
    return DecisionTreeRegressor(max_depth=3, random_state=0, **options)


def each(values, dims):
    return [values[dim] for dim in dims]


def places(names, dims):
    return [dims.index(name) for name in names if name in dims]


def sets(dims, *groups):
    return [kept for group in groups if (kept := places(group, dims))]


def assert_as_by_hand(
    model, write, table=X, y=Y, params=lambda dims: {}, subsets=("b", "ac", "bc")
):
    scoring = "neg_brier_score" if sklearn.base.is_classifier(model) else "neg_mean_squared_error"
    problem = make_problem(model, table, y, cv=SPLIT, params=params(list("abc")))
    landscape = Landscape(RefitSource(problem), progress=False)
    for dims in map(list, subsets):
        options = {"cv": SPLIT, "scoring": scoring, "params": params(dims), "error_score": "raise"}
        expected = -cross_val_score(write(dims), table[dims], y, **options).mean()
        found = landscape.require([landscape.mask(dims)], "The test")[0]
        assert found == pytest.approx(expected, rel=1e-6), dims


def xgboost_signs(dims):
    return xgboost(monotone_constraints=tuple(int(dim == "a") for dim in dims))


def xgboost_sets(dims):
    return xgboost(interaction_constraints=str(sets(dims, "ac", "a", "b", "c")))


def lightgbm_signs(dims):
    return lightgbm(monotone_constraints=each(SIGN, dims))


def lightgbm_sets(dims):
    return lightgbm(interaction_constraints=sets(dims, "a", "bc"))


def lightgbm_without_b(dims):
    kept = sets(dims, "ac")
    return lightgbm(interaction_constraints=kept) if kept else DummyRegressor()


def lightgbm_category(dims):
    return (
        lightgbm(cat_feature=places("c", dims), min_data_per_group=1) if "c" in dims else lightgbm()
    )


# A setting as a user may write it for the whole table, and the plainest way to write it by hand.
SPELLINGS = {
    "xgboost, short text": (xgboost(monotone_constraints="(1)"), xgboost_signs),
    "xgboost, text": (xgboost(monotone_constraints="(1,0,0)"), xgboost_signs),
    "xgboost, tuple": (xgboost(monotone_constraints=(1, 0, 0)), xgboost_signs),
    "xgboost, dict": (xgboost(monotone_constraints={"a": 1}), xgboost_signs),
    "xgboost, sets as text": (xgboost(interaction_constraints="[[0, 2]]"), xgboost_sets),
    "xgboost, sets by name": (xgboost(interaction_constraints=[["a", "c"]]), xgboost_sets),
    "lightgbm, text": (lightgbm(mc="1,0,-1"), lightgbm_signs),
    "lightgbm, array": (lightgbm(monotonic_cst=np.array([1, 0, -1])), lightgbm_signs),
    "lightgbm, sets": (lightgbm(interaction_constraints=[[0], [1, 2]]), lightgbm_sets),
    "lightgbm, sets as text": (lightgbm(interaction_constraints="[0],[1,2]"), lightgbm_sets),
    "lightgbm, in no set": (lightgbm(interaction_constraints=[[0, 2]]), lightgbm_without_b),
    "lightgbm, categories": (
        lightgbm(categorical_column="2", min_data_per_group=1),
        lightgbm_category,
    ),
}


@pytest.mark.parametrize(("model", "write"), SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_of_a_boosters_settings(model, write):
    assert_as_by_hand(model, write, CODED)


def test_xgboost_keeps_columns_apart_when_no_set_is_left():
    def apart(dims):
        return xgboost(interaction_constraints="[[0], [1]]")

    assert_as_by_hand(xgboost(interaction_constraints="[[0]]"), apart, subsets=["bc"])


def encoded_then_boosted(dims):
    encode = by_column((OrdinalEncoder(), places("c", dims)), remainder="passthrough")
    return make_pipeline(encode, boosting(categorical_features=[0] if "c" in dims else None))


def by_new_name(dims):
    encode = by_column((OrdinalEncoder(), places("c", dims)), remainder="passthrough")
    names = ["ordinalencoder__c"] if "c" in dims else None
    return make_pipeline(
        encode.set_output(transform="pandas"), boosting(categorical_features=names)
    )


def searched_steps(dims):
    steps = Pipeline([("scale", "passthrough"), ("last", Ridge())])
    grid = {
        "scale": [StandardScaler()],
        "last": [tree()],
        "last__monotonic_cst": [each(SIGN, dims)],
    }
    return GridSearchCV(steps, grid, cv=2)


def near(metric, **params):
    return KNeighborsRegressor(metric=metric, metric_params=params, algorithm="ball_tree")


def knots(dims):
    return np.outer([-1, 0, 1], each(SIZE, dims))


WRITTEN = {
    "categories after a column transformer": encoded_then_boosted,
    "the same by the transformer's names": by_new_name,
    "variances": lambda d: near("seuclidean", V=np.array(each(SIZE, d), float)),
    "a covariance": lambda d: near("mahalanobis", V=np.diag(each(SIZE, d)) + 0.5),
    "bins": lambda d: make_pipeline(KBinsDiscretizer(each(SIZE, d)), Ridge()),
    "knots": lambda d: make_pipeline(SplineTransformer(knots=knots(d)), Ridge()),
    "length scales": lambda d: GaussianProcessRegressor(
        RBF(each(SIZE, d)) + WhiteKernel(), optimizer=None
    ),
    "candidates of a search": lambda d: GridSearchCV(
        tree(), {"monotonic_cst": [each(SIGN, d)]}, cv=2
    ),
    "candidates for a candidate": searched_steps,
    "bagged": lambda d: BaggingRegressor(tree(monotonic_cst=each(SIGN, d)), 2, random_state=0),
    "stacked": lambda d: StackingRegressor(
        [("tree", tree(monotonic_cst=each(SIGN, d))), ("line", Ridge())],
        tree(monotonic_cst=[1, 1]),
        cv=2,
    ),
    "lightgbm's gains": lambda d: lightgbm(feature_penalty=each(SIZE, d)),
    "xgboost's chances": lambda d: xgboost(feature_weights=each(SIZE, d), colsample_bynode=0.5),
}


@pytest.mark.parametrize("write", WRITTEN.values(), ids=WRITTEN)
def test_settings_follow_their_columns(write):
    assert_as_by_hand(write(list("abc")), write, CODED)


@pytest.mark.parametrize("categories", [["c"], [2], "auto"])
def test_smote_for_a_mix_becomes_the_one_for_what_is_left(categories):
    def write(dims):
        sampler = SMOTENC(["c"]) if len(dims) > 1 else SMOTEN()
        sampler = sampler if "c" in dims else SMOTE()
        return with_sampler(sampler.set_params(random_state=0), GaussianNB())

    model = with_sampler(SMOTENC(categories, random_state=0), GaussianNB())
    table = CODED.astype({"c": "category"})
    assert_as_by_hand(model, write, table, Y > 1, subsets=["ab", "bc", "c"])


WATCHED = X[["c", "b", "a"]] + 0.1


def test_an_eval_set_gets_the_subsets_columns():
    def write(dims):
        return xgboost(early_stopping_rounds=1, learning_rate=1.5)

    def params(dims):
        return {"eval_set": [(WATCHED[dims], Y)], "verbose": False, "base_margin": X["c"] / 9}

    assert_as_by_hand(write("abc"), write, params=params)


def test_arguments_of_fit_follow_the_columns_through_a_pipeline():
    def write(dims):
        first = by_column(("passthrough", places("c", dims)), remainder="passthrough")
        return make_pipeline(first, lightgbm(min_data_per_group=1))

    def params(dims):
        return {"lgbmregressor__categorical_feature": [0] if "c" in dims else []}

    assert_as_by_hand(write(list("abc")), write, CODED, params=params)


class Picker(TransformerMixin, BaseEstimator):
    def __init__(self, columns):
        self.columns = columns

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return np.asarray(X)[:, self.columns]


SIGNED = tree(monotonic_cst=[1, 0, -1])
REFUSED = {
    "monotonic_cst of DecisionTreeRegressor.*by position after": make_pipeline(PCA(), SIGNED),
    "monotonic_cst .*Give them by name": make_pipeline(FunctionTransformer(np.fliplr), SIGNED),
    "monotonic_cst .*after a step": make_pipeline(SimpleImputer(add_indicator=True), SIGNED),
    "monotonic_cst .*make those columns fixed": BaggingRegressor(SIGNED, max_features=2),
    "monotonic_cst": RFE(SIGNED),
    "categorical_features of Hist": make_pipeline(
        by_column((OneHotEncoder(), ["c"]), remainder="passthrough"),
        boosting(categorical_features=[0]),
    ),
    "2 entries for 3 columns": tree(monotonic_cst=[1, 0]),
    "metric_params .*covariance as 'V'": near("mahalanobis", VI=np.eye(3)),
    "precompute of Lasso": Lasso(precompute=np.eye(3)),
    "forcedsplits_filename of LGBM": lightgbm(forcedsplits_filename="splits.json"),
    "columns of Picker.*ColumnTransformer": make_pipeline(Picker([0]), Ridge()),
    "KNeighborsRegressor is set to 'precomputed'": KNeighborsRegressor(metric="precomputed"),
    "columns of X are samples": GridSearchCV(SVR(kernel="precomputed"), {"C": [1]}),
}


@pytest.mark.parametrize(("cause", "model"), REFUSED.items(), ids=REFUSED)
def test_what_cannot_be_followed_is_refused_before_any_fit(cause, model, monkeypatch):
    monkeypatch.setattr("structural_fuzzing.refit.problem.Problem.fit_rows", pytest.fail)
    with pytest.raises(ValueError, match=cause):
        sf.fuzz(model, CODED, Y, cv=KFold(2))


def test_a_step_that_always_gets_all_its_columns_needs_no_following():
    def write(dims):
        second = by_column((Picker([1]), ["a", "b"]), remainder="passthrough")
        return make_pipeline(second, Ridge())

    study = sf.fuzz(write("abc"), X, Y, {"pair": ["a", "b"], "c": "c"}, cv=SPLIT, progress=False)
    for dims, columns in ((["pair"], ["b"]), (["c"], ["c"]), (["pair", "c"], ["b", "c"])):
        scores = cross_val_score(Ridge(), X[columns], Y, cv=SPLIT, scoring="neg_mean_squared_error")
        assert study.loss(dims) == pytest.approx(-scores.mean())


def listed(owner):
    return {
        name for row in SETTINGS if owner & set(row.owners.split()) for name in row.names.split()
    }


def test_the_table_has_every_setting_that_is_documented_with_an_entry_for_each_column():
    survival = [("", CoxPHSurvivalAnalysis), ("", CoxnetSurvivalAnalysis)]
    missing, seen = [], 0
    for _, kind in all_estimators() + all_samplers() + survival:
        owner = {each.__name__ for each in kind.__mro__} | {"sklearn"}
        parameters = inspect.getdoc(kind).partition("\nAttributes\n")[0]
        for name, shape in re.findall(r"^(\w+) : (.*)", parameters, re.MULTILINE):
            if re.search(r"shape.*n_features", shape):
                seen += 1
                if name not in listed(owner):
                    missing.append((kind.__name__, name))
    assert seen > 40 and not missing


def test_the_table_has_every_alias_of_lightgbms_settings():
    about_columns = re.compile(
        r"_constraints$|_by_feature|penalty_feature|feature_contri|^categorical_feature|^forced"
    )
    aliases = _ConfigAliases._get_all_param_aliases()
    expected = {alias for name in aliases if about_columns.search(name) for alias in aliases[name]}
    assert listed({"lightgbm"}) == expected


def test_the_table_has_xgboosts_settings():
    names = XGBRegressor().get_params()
    assert listed({"xgboost"}) == {name for name in names if re.search("^feature_|_constr", name)}
