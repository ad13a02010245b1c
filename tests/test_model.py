"""`refit`, `coefficients` and `predictions` equal scikit-learn by hand."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from scipy import sparse
from sklearn import linear_model as lm
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import RFE, SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    RepeatedKFold,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeRegressor
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis
from sksurv.util import Surv

import structural_fuzzing as sf
from structural_fuzzing.landscape import Landscape
from structural_fuzzing.refit.coefficients import coefficients_of
from structural_fuzzing.source import NoModelError, Outcome, Source

RNG = np.random.default_rng(0)
ROWS = 90
X = pd.DataFrame(RNG.normal([50, 3, 0], [10, 0.5, 1], (ROWS, 3)), columns=["age", "dose", "junk"])
X.index = RNG.permutation(ROWS) + 100
Y = X["age"] / 10 - 2 * X["dose"] + 8 + RNG.normal(size=ROWS) / 2
SICK = (Y > 7.3).map({True: "yes", False: "no"})
GRADE = pd.Series(np.digitize(Y, [6.5, 7.5]), X.index)
MIXED = X.assign(site=RNG.choice(["east", "north", "south"], ROWS))
SURVIVAL = Surv.from_arrays(RNG.random(ROWS) < 0.8, RNG.exponential(np.exp(7 - Y)))
FOLDS = KFold(3, shuffle=True, random_state=0)
TWO = ["age", "dose"]


def study_of(model, X=X, y=Y, **options):
    return sf.fuzz(model, X, y, **{"cv": FOLDS, "max_dims": 1, "progress": False} | options)


def evaluated(values, table):
    """The sum that a table of coefficients describes, read as a person would read it."""

    def factor(text):
        name, _, power = text.partition("^")
        column, is_level, level = name.partition(" = ")
        if is_level:
            return table[column] == level
        if name.endswith(" is missing"):
            return table[name.split()[0]].isna()
        if name.startswith("log("):
            return np.log(table[name[4:-1]])
        return 1 if name == "(intercept)" else table[name] ** int(power or 1)

    total = 0
    for term, value in values.items():
        for text in term.split(" × "):
            value = value * factor(text)
        total = total + value
    return total


def squares():
    return pre.PolynomialFeatures(2, include_bias=False)


STEPS = {
    "nothing": ["passthrough"],
    "standard": [pre.StandardScaler()],
    "uncentred": [pre.StandardScaler(with_mean=False)],
    "unscaled": [pre.StandardScaler(with_std=False)],
    "three scalers": [pre.RobustScaler(), pre.MinMaxScaler((-1, 2)), pre.MaxAbsScaler()],
    "components": [pre.StandardScaler(), PCA(2, whiten=True)],
    "singular vectors": [TruncatedSVD(2)],
    "scaled powers": [pre.StandardScaler(), pre.PolynomialFeatures(3), pre.StandardScaler()],
    "selection": [squares(), pre.StandardScaler(), SelectKBest(f_regression, k=3)],
    "a union": [make_union(PCA(1), squares()).set_params(transformer_weights={"pca": 3})],
    "named outputs": [pre.StandardScaler().set_output(transform="pandas"), squares()],
    "some columns": [
        make_column_transformer(
            (make_pipeline(pre.FunctionTransformer(np.log), pre.StandardScaler()), ["dose"]),
            (pre.MinMaxScaler(), []),
            remainder="passthrough",
        )
    ],
}


@pytest.mark.parametrize("steps", STEPS.values(), ids=STEPS)
def test_coefficients_give_the_models_predictions_through(steps):
    model = clone(make_pipeline(*steps, lm.Ridge())).fit(X, Y)
    table = coefficients_of(model, X.columns)
    assert list(table) == ["value"] and table.index.is_unique
    assert np.allclose(evaluated(table["value"], X), model.predict(X), rtol=1e-9)


def log_of_prediction(model):
    return np.log(model.predict(X))


def log_odds(model):
    chances = model.predict_proba(X)
    return np.log(chances[:, 1] / chances[:, 0])


def prediction(model):
    return model.predict(X)


LAST_STEPS = {
    "logistic": (lm.LogisticRegression(), SICK, log_odds, "odds_ratio"),
    "discriminant": (LinearDiscriminantAnalysis(), SICK, log_odds, "odds_ratio"),
    "a margin": (LinearSVC(), SICK, lambda model: model.decision_function(X), None),
    "Poisson": (lm.PoissonRegressor(), Y.round(), log_of_prediction, "rate_ratio"),
    "gamma": (lm.GammaRegressor(), Y, log_of_prediction, "mean_ratio"),
    "Tweedie": (lm.TweedieRegressor(power=0), Y, prediction, None),
    "least squares": (lm.LinearRegression(fit_intercept=False), Y, prediction, None),
    "partial": (PLSRegression(1), Y, prediction, None),
    "a search": (GridSearchCV(lm.Ridge(), {"alpha": [1, 9]}, cv=2), Y, prediction, None),
    "elimination": (RFE(lm.Ridge(), n_features_to_select=2), Y, prediction, None),
    "a scaled target": (
        TransformedTargetRegressor(lm.Ridge(), transformer=pre.StandardScaler()),
        Y, prediction, None,
    ),
    "a logged target": (
        TransformedTargetRegressor(lm.Ridge(), func=np.log, inverse_func=np.exp),
        Y, log_of_prediction, "mean_ratio",
    ),
}  # fmt: skip


@pytest.mark.parametrize(("last", "y", "link", "ratio"), LAST_STEPS.values(), ids=LAST_STEPS)
def test_coefficients_and_ratios_of(last, y, link, ratio):
    model = make_pipeline(pre.MinMaxScaler(), last).fit(X, y)
    table = coefficients_of(model, X.columns)
    assert np.allclose(evaluated(table["value"], X), link(model))
    assert list(table) == ["value", ratio][: 1 + bool(ratio)]
    if ratio:
        assert np.allclose(table[ratio][1:], np.exp(table["value"][1:]))
        assert np.isnan(table.loc["(intercept)", ratio])


@pytest.mark.parametrize("cox", [CoxPHSurvivalAnalysis(), CoxnetSurvivalAnalysis(n_alphas=5)])
def test_a_cox_model_has_hazard_ratios_and_no_intercept(cox):
    model = make_pipeline(pre.StandardScaler(), cox).fit(X, SURVIVAL)
    table = coefficients_of(model, X.columns)
    assert list(table) == ["value", "hazard_ratio"] and list(table.index) == list(X)
    assert np.ptp(evaluated(table["value"], X) - model.predict(X)) < 1e-9


def test_several_classes_have_a_row_for_each_term_and_class():
    model = make_sampling_pipeline(pre.StandardScaler(), SMOTE(), lm.LogisticRegression())
    values = coefficients_of(model.fit(X, GRADE), X.columns)["value"].unstack("class")
    sums = np.column_stack([evaluated(values[grade], X) for grade in range(3)])
    assert np.allclose(sums, model.decision_function(X))


def test_gaps_and_terms_that_cannot_be_undone_say_what_they_are():
    gappy = X.assign(age=X["age"].mask(X["junk"] > 1))
    model = make_pipeline(SimpleImputer(add_indicator=True), lm.Ridge()).fit(gappy, Y)
    assert list(coefficients_of(model, X.columns).index[1:]) == [*X, "age is missing"]
    model = make_pipeline(pre.StandardScaler(), pre.PowerTransformer(), lm.Ridge()).fit(X, Y)
    assert coefficients_of(model, X.columns).index[1] == "PowerTransformer(scaled age)"


@pytest.mark.parametrize(
    ("model", "y", "cause"),
    [
        (DecisionTreeRegressor(), Y, "DecisionTreeRegressor has no coefficients"),
        (SVC(kernel="linear"), GRADE, "SVC has no coefficients"),
        (make_pipeline(pre.FunctionTransformer(np.fliplr), lm.Ridge()), Y, "feature_names_out"),
    ],
)
def test_a_model_with_no_coefficients_to_name_says_so(model, y, cause):
    with pytest.raises(NoModelError, match=cause):
        coefficients_of(model.fit(X.to_numpy(), y), X.columns)


def encoded(numbers, categories, last):
    prepare = make_column_transformer(
        (pre.StandardScaler(), numbers), (pre.OneHotEncoder(drop="first"), categories)
    )
    return make_pipeline(prepare, last)


def test_a_study_through_a_pipeline_with_categories_weights_and_a_fixed_column():
    weights = np.linspace(0, 2, ROWS)
    model = encoded(list(X), ["site"], lm.LogisticRegression())
    study = study_of(model, MIXED, SICK, fixed=["dose"], sample_weight=weights)
    by_hand = encoded(TWO, ["site"], lm.LogisticRegression())
    by_hand.fit(MIXED[1:], SICK[1:], logisticregression__sample_weight=weights[1:])

    dims = ["site", "age"]
    assert np.allclose(study.refit(dims).predict_proba(MIXED), by_hand.predict_proba(MIXED))
    table = study.coefficients(dims)
    assert list(table.index) == ["(intercept)", *TWO, "site = north", "site = south"]
    assert np.allclose(evaluated(table["value"], MIXED), by_hand.decision_function(MIXED))
    predicted = study.predictions(dims)
    assert predicted.index.equals(SICK.index) and list(predicted.isna()) == list(weights == 0)


def test_the_default_is_the_recommendation():
    study = study_of(lm.LinearRegression(), X.assign(junk=1.0), max_dims=None)
    by_hand = lm.LinearRegression().fit(X[TWO], Y)
    assert list(study.recommended()) == TWO
    assert np.allclose(study.refit().predict(X), by_hand.predict(X[TWO]))
    assert np.allclose(study.coefficients()["value"], [by_hand.intercept_, *by_hand.coef_])
    assert np.allclose(study.predictions(), cross_val_predict(by_hand, X[TWO], Y, cv=FOLDS))
    assert np.allclose(study.refit([]).predict(X), Y.mean()) and study.coefficients([]).empty


@pytest.mark.filterwarnings("error")
def test_the_model_takes_the_whole_table_in_any_form():
    model = pickle.loads(pickle.dumps(study_of(lm.Ridge()).refit(TWO)))
    expected = lm.Ridge().fit(X[TWO], Y).predict(X[TWO])
    for table in (X, X.iloc[:, ::-1], X[TWO], X.to_numpy(), pl.DataFrame(X.to_dict("list"))):
        assert np.allclose(model.predict(table), expected)
    assert np.allclose(clone(model).fit(X, Y).predict(X), expected)
    with pytest.raises(ValueError, match=r"needs the columns \['dose'\]"):
        model.predict(X[["age", "junk"]])
    with pytest.raises(ValueError, match="X has 2 columns"):
        model.predict(X[TWO].to_numpy())


@pytest.mark.parametrize(
    "table",
    [X.to_numpy(), sparse.coo_array(X), X.set_axis([7, "dose", 0], axis=1)],
    ids=["an array", "sparse", "mixed labels"],
)
def test_other_tables(table):
    model = DecisionTreeRegressor(max_depth=3, random_state=0)
    study = study_of(model, table, Y.to_numpy())
    expected = model.fit(X[TWO], Y).predict(X[TWO])
    assert np.allclose(study.refit(study.names[:2]).predict(table), expected)


@pytest.mark.parametrize(
    ("model", "y", "method", "columns", "scoring"),
    [
        (lm.Ridge(), pd.DataFrame({"up": Y, "down": -Y}), "predict", slice(None), None),
        (lm.LogisticRegression(), SICK, "predict_proba", 1, None),
        (lm.LogisticRegression(), GRADE, "predict_proba", slice(None), None),
        (CoxPHSurvivalAnalysis(), SURVIVAL, "predict", ..., None),
        (LinearSVC(), GRADE, "predict", ..., "accuracy"),
    ],
)
def test_predictions_are_cross_val_predict(model, y, method, columns, scoring):
    model = make_pipeline(pre.StandardScaler(), model)
    predicted = study_of(model, y=y, scoring=scoring).predictions(TWO)
    by_hand = cross_val_predict(model, X[TWO], y, cv=FOLDS, method=method)
    assert np.allclose(predicted, by_hand[:, columns]) and predicted.index.equals(X.index)


def test_rows_that_are_tested_twice_or_never():
    folds = list(RepeatedKFold(n_splits=2, n_repeats=2, random_state=0).split(X))
    halves = [cross_val_predict(lm.Ridge(), X[TWO], Y, cv=cv) for cv in (folds[:2], folds[2:])]
    assert np.allclose(study_of(lm.Ridge(), cv=folds).predictions(TWO), np.mean(halves, axis=0))
    forward = study_of(lm.Ridge(), cv=TimeSeriesSplit(2)).predictions(TWO)
    assert list(forward.isna()) == [True] * 30 + [False] * 60
    with pytest.raises(NoModelError, match="training rows"):
        study_of(lm.Ridge(), cv=[(np.arange(ROWS), np.arange(ROWS))]).predictions(TWO)


def test_a_source_with_no_rows_says_so():
    class Count(Source):
        names = ("a",)

        def compute(self, mask, start):
            return Outcome(1.0 - mask)

    source = Landscape(Count()).source
    for method in (source.model, source.coefficients, source.predictions):
        with pytest.raises(NoModelError, match="fuzz and fuzz_terms"):
            method(1)
