"""A subset's loss is what scikit-learn gives by hand, whatever the data, model, folds or scorer."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn import metrics as skm
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, RegressorMixin, clone, is_classifier
from sklearn.compose import TransformedTargetRegressor, make_column_selector
from sklearn.compose import make_column_transformer as by_column
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, VotingRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import structural_fuzzing as sf
from structural_fuzzing.refit.scoring import resolve_scoring

RNG, ROWS = np.random.default_rng(1), 60
X = pd.DataFrame(RNG.normal(size=(ROWS, 3)) * [1, 10, 0.1], columns=list("abc"))
Y = (2 * X["a"] + X["b"] / 10 + RNG.normal(size=ROWS) / 2).to_numpy()
TWO, THREE = (Y > 0).astype(int), np.digitize(Y, [-1, 1])
WEIGHTS, SUBJECTS = RNG.uniform(0.2, 3, ROWS), np.arange(ROWS) // 5
TEXT = X.assign(c=RNG.choice(["red fox", "old dog", "red hen"], ROWS))
TREE = DecisionTreeRegressor(max_depth=3, random_state=0)
CLASSIFIER = DecisionTreeClassifier(max_depth=3, min_samples_leaf=4, random_state=0)
NEAR = KNeighborsRegressor(3)


HALVES = ms.KFold(2)


def fuzz(*arguments, cv=HALVES, **options):
    return sf.fuzz(*arguments, cv=cv, progress=False, **options)


def by_hand(model, table, y, scoring=None, cv=HALVES, **options):
    default = "neg_brier_score" if is_classifier(model) else "neg_mean_squared_error"
    scoring = scoring or default
    if table.shape[1] == 0:
        model = DummyClassifier() if is_classifier(model) else DummyRegressor()
        table = np.zeros((len(y), 1))
    scores = ms.cross_val_score(
        model, table, y, scoring=scoring, cv=cv, error_score="raise", **options
    )
    return (isinstance(scoring, str) and not scoring.startswith("neg_")) - scores.mean()


def assert_each_subset(study, expected):
    table = study.subsets()
    assert len(table) == 2 ** len(study.names) and study.failures().empty
    wanted = [expected(list(dims)) for dims in table["dims"]]
    np.testing.assert_allclose(table["loss"], wanted, rtol=1e-8, atol=1e-12)


SAME_NUMBERS = {
    "array": X.to_numpy(),
    "column-major array": np.asfortranarray(X),
    "lists": X.to_numpy().tolist(),
    "dict": X.to_dict("list"),
    "polars": pl.from_pandas(X),
    "lazy polars": pl.from_pandas(X).lazy(),
    "pyarrow": pa.table(X),
    "dok": sparse.dok_array(X.to_numpy()),
    "objects": X.astype(object),
    "nullable": X.convert_dtypes(),
    "sparse columns": X.astype(pd.SparseDtype(float, 0)),
    "csc": sparse.csc_matrix(X),
    "coo": sparse.coo_array(X),
    "repeated index": X.set_axis(["row"] * ROWS),
    "reversed index": X.set_axis(range(ROWS, 0, -1)),
    "whole labels": X.set_axis([2, 0, 1], axis=1),
    "mixed labels": X.set_axis([7, "b", 2.5], axis=1).astype("Float64"),
    "two levels": X.set_axis(pd.MultiIndex.from_tuples([("p", 1), ("p", 2), ("q", 1)]), axis=1),
}


@pytest.fixture(scope="module")
def neighbour_losses():
    return [by_hand(NEAR, X.loc[:, [bool(m & 1), bool(m & 2), bool(m & 4)]], Y) for m in range(8)]


@pytest.mark.parametrize("table", SAME_NUMBERS.values(), ids=SAME_NUMBERS)
def test_the_container_and_its_labels_change_nothing(table, neighbour_losses):
    np.testing.assert_allclose(fuzz(NEAR, table, Y).survey.losses, neighbour_losses, rtol=1e-9)


@pytest.mark.parametrize("dtypes", ["float32", {"a": bool, "b": "int8"}, {"a": "float32"}])
def test_narrow_dtypes(dtypes):
    table = X.assign(a=X["a"].round()).astype(dtypes)
    assert_each_subset(fuzz(TREE, table, Y), lambda dims: by_hand(TREE, table[dims], Y))


@pytest.mark.parametrize("order", ["abc", "cba"])
def test_a_model_gets_its_columns_in_the_tables_order(order):
    table, model = X[list(order)], clone(TREE).set_params(max_features=1)
    study = fuzz(model, table, Y, {"c": "c", "a": "a"}, fixed="b")
    assert_each_subset(study, lambda dims: by_hand(model, table[present(order, [*dims, "b"])], Y))


def test_the_study_keeps_its_own_copy_of_the_data():
    table, y = X.to_numpy().copy(), Y.copy()
    study = fuzz(TREE, table, y, max_dims=1)
    table[:], y[:] = 0, 0
    assert study.loss([0, 1]) == pytest.approx(by_hand(TREE, X[["a", "b"]], Y))


LABELS = {
    "text": np.array(["high", "low", "mid"])[THREE].tolist(),
    "negative": THREE * 10 - 10,
    "floats": THREE.astype(float),
    "nullable": pd.Series(THREE, dtype="Int64"),
    "categories with one unused": pd.Categorical.from_codes(THREE, list("xyzw")),
    "bins": pd.cut(THREE, [0, 1, 2, 3], right=False),
    "one column": pd.DataFrame({"y": THREE}),
}


@pytest.mark.parametrize("y", LABELS.values(), ids=LABELS)
def test_the_form_of_the_labels_changes_nothing(y):
    study = fuzz(GaussianNB(), X[["a"]], y)
    assert_each_subset(study, lambda dims: by_hand(GaussianNB(), X[dims], THREE))


def test_several_targets():
    y = np.column_stack([Y, X["c"]])
    assert_each_subset(fuzz(TREE, X[["a", "c"]], y), lambda dims: by_hand(TREE, X[dims], y))


SPLITTERS = [
    ms.KFold(3, shuffle=True, random_state=3),
    ms.RepeatedKFold(n_splits=2, n_repeats=2, random_state=3),
    ms.ShuffleSplit(3, test_size=0.4, random_state=3),
    ms.TimeSeriesSplit(3, gap=2, max_train_size=20),
    ms.PredefinedSplit(np.arange(ROWS) % 3 - 1),
    ms.GroupKFold(3),
    ms.GroupShuffleSplit(2, random_state=3),
    ms.LeaveOneGroupOut(),
    [(np.arange(40), np.arange(40, ROWS))],
]


@pytest.mark.parametrize("cv", SPLITTERS, ids=lambda cv: type(cv).__name__)
def test_splitters(cv):
    options = {"cv": cv, "groups": SUBJECTS if "Group" in type(cv).__name__ else None}
    study = fuzz(TREE, X[["a"]], Y, **options)
    assert_each_subset(study, lambda dims: by_hand(TREE, X[dims], Y, **options))
    assert study.recommended() in {(), ("a",)} and study.honest_loss().high > 0


FORMULAS = [
    *((name, Y) for name in ("neg_mean_squared_error", "neg_mean_absolute_error", "r2")),
    ("neg_root_mean_squared_error", Y),
    *((name, TWO) for name in ("roc_auc", "recall", "precision", "f1")),
    *(
        (name, y)
        for name in ("accuracy", "balanced_accuracy", "f1_macro", "roc_auc_ovr")
        for y in (TWO, THREE)
    ),
    *((name, y) for name in ("neg_brier_score", "neg_log_loss") for y in (TWO, THREE)),
]
OTHERS = [
    ("neg_median_absolute_error", Y),
    ("average_precision", TWO),
    ("matthews_corrcoef", THREE),
    (skm.make_scorer(skm.mean_pinball_loss, alpha=0.9, greater_is_better=False), Y),
    (lambda model, X, y, sample_weight: model.score(X, y, sample_weight), Y),
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize(("scoring", "y"), FORMULAS + OTHERS)
def test_scorers_with_weights_in_fitting_and_in_scoring(scoring, y):
    model, table = TREE if y is Y else CLASSIFIER, X[["b"]].to_numpy()
    splits = list(ms.StratifiedKFold(2).split(table, THREE))
    study = fuzz(model, table, y, scoring=scoring, cv=splits, sample_weight=WEIGHTS)

    def expected(dims):
        used, scores = model if dims else DummyRegressor() if y is Y else DummyClassifier(), []
        for train, test in splits:
            fitted = clone(used).fit(table[train], y[train], sample_weight=WEIGHTS[train])
            scorer = skm.get_scorer(scoring)
            scores.append(scorer(fitted, table[test], y[test], sample_weight=WEIGHTS[test]))
        return (isinstance(scoring, str) and not scoring.startswith("neg_")) - np.mean(scores)

    assert_each_subset(study, expected)


@pytest.mark.parametrize(("scoring", "y"), FORMULAS)
def test_a_row_loss_is_the_loss_plus_the_influence_of_that_row(scoring, y):
    model = (TREE if y is Y else CLASSIFIER).fit(X[["b"]], y)  # its few leaves make many ties
    classes, weights = None if y is Y else np.unique(y), WEIGHTS / WEIGHTS.sum()
    formula = resolve_scoring(scoring, classes, y, True).formula
    if formula.response in ("value", "label"):
        response = model.predict(X[["b"]]).astype(float)
    else:
        response = model.predict_proba(X[["b"]])[:, 1 if y is TWO else slice(None)]

    def loss(weights):
        score = skm.get_scorer(scoring)(model, X[["b"]], y, sample_weight=weights)
        return (not scoring.startswith("neg_")) - score

    rows, step = formula.row_losses(y, response, weights), 1e-7
    assert rows @ weights == pytest.approx(loss(weights), rel=1e-12)
    for row in () if y is THREE and "auc" in scoring else (0, 17, 42):
        nudged = (1 - step) * weights + step * (np.arange(ROWS) == row)
        influence = (loss(nudged) - rows @ weights) / step
        if "auc" in scoring:  # widened by c / (c - 1), for a class of effectively c rows
            own = weights[y == y[row]]
            influence /= 1 - own @ own / own.sum() ** 2
        assert rows[row] - rows @ weights == pytest.approx(influence, rel=1e-3, abs=1e-5)
    stacked = formula.row_losses(y, np.stack([response[::-1], response]), weights)
    np.testing.assert_allclose(stacked[1], rows, atol=1e-12)


def test_auc_from_a_decision_function():
    study = fuzz(SVC(), X[["a"]], TWO, scoring="roc_auc")
    assert_each_subset(study, lambda dims: by_hand(SVC(), X[dims], TWO, "roc_auc"))


def test_a_scorer_may_read_a_fixed_column_by_name():
    def scoring(model, X, y):
        return -np.mean(X["c"].abs() * (model.predict(X) - y) ** 2)

    study = fuzz(NEAR, X, Y, fixed="c", scoring=scoring)
    assert_each_subset(study, lambda dims: by_hand(NEAR, X[[*dims, "c"]], Y, scoring))


def present(names, dims):
    return [name for name in names if name in dims]


PICKS_A_AND_B = {
    "names": ["a", "b"],
    "positions": [0, 1],
    "negative positions": [-3, -2],
    "slice": slice(0, 2),
    "slice of names": slice("a", "b"),
    "flags": [True, True, False],
    "index": pd.Index(["a", "b"]),
    "pattern": make_column_selector(pattern="a|b"),
    "function": lambda table: list(table.columns[:2]),
}


@pytest.fixture(scope="module")
def scaled_by_hand():
    def loss(dims):
        scale = by_column((StandardScaler(), present("ab", dims)), remainder="passthrough")
        return by_hand(make_pipeline(scale, NEAR), X[list(dims)], Y)

    return {dims: loss(dims) for dims in map(tuple, ["", "a", "b", "c", "ab", "ac", "bc", "abc"])}


@pytest.mark.parametrize("choice", PICKS_A_AND_B.values(), ids=PICKS_A_AND_B)
def test_however_a_column_transformer_picks_its_columns(choice, scaled_by_hand):
    model = make_pipeline(by_column((StandardScaler(), choice), remainder="passthrough"), NEAR)
    assert_each_subset(fuzz(model, X, Y), lambda dims: scaled_by_hand[tuple(dims)])


def scale(names):
    return by_column((StandardScaler(), names), remainder="passthrough")


def keep(names):
    return by_column(("passthrough", names))


def filled():
    return SimpleImputer().set_output(transform="pandas")


def searched(names):
    steps = Pipeline([("first", "passthrough"), ("last", NEAR)])
    return ms.GridSearchCV(steps, {"first": [scale(names)]}, cv=2)


def voting(dims):
    members = [(name, present(name, dims)) for name in ("a", "bc")]
    return VotingRegressor(
        [(n, make_pipeline(keep(own), Ridge()) if own else DummyRegressor()) for n, own in members]
    )


def boosted(dims):
    signs = [{"a": 1, "b": -1, "c": 0}[dim] for dim in dims]
    return HistGradientBoostingRegressor(max_iter=2, min_samples_leaf=3, monotonic_cst=signs)


def encoded(dims):
    levels = {"b": [False, True], "c": ["red hen", "old dog", "red fox"]}
    rest = OrdinalEncoder(categories=[levels[dim] for dim in present("bc", dims)])
    return make_pipeline(by_column(("passthrough", present("a", dims)), remainder=rest), Ridge())


def with_words(dims):
    words = by_column((CountVectorizer(), "c"), remainder="passthrough")
    return make_pipeline(words, Ridge()) if "c" in dims else Ridge()


def united(dims):
    sides = [
        make_pipeline(keep(own), StandardScaler()) for n in ("a", "bc") if (own := present(n, dims))
    ]
    return make_pipeline(make_union(*sides), NEAR) if sides else NEAR


# Each entry writes the model afresh for a subset. The study gets the one for every column.
REWRITTEN = {
    "names after a step": (X, lambda d: make_pipeline(filled(), scale(present("ab", d)), NEAR)),
    "in a wrapper": (
        X,
        lambda d: TransformedTargetRegressor(make_pipeline(scale(present("b", d)), NEAR)),
    ),
    "in a parameter grid": (X, lambda d: searched(present("b", d))),
    "members of an ensemble": (X, lambda d: voting(d) if d else NEAR),
    "sides of a union": (X, united),
    "a setting for each column": (X, boosted),
    "a remainder with settings": (TEXT.assign(b=X["b"] > 0), encoded),
    "words": (TEXT, with_words),
}


@pytest.mark.parametrize(("table", "write"), REWRITTEN.values(), ids=REWRITTEN)
def test_models_written_for_every_column(table, write):
    study = fuzz(write(list("abc")), table, Y)
    assert_each_subset(study, lambda dims: by_hand(write(dims), table[dims], Y))


def test_a_column_that_the_pipeline_drops_adds_nothing():
    study = fuzz(make_pipeline(keep(["a", "b"]), NEAR), X, Y)
    assert study.loss("c") == study.loss([]) and study.loss(["a", "c"]) == study.loss("a")


def test_positions_that_cannot_be_traced_are_refused():
    with pytest.raises(
        ValueError, match=r"(?s)branch 'passthrough' .*by position after a step that changes"
    ):
        fuzz(make_pipeline(PCA(), keep([0]), NEAR), X, Y)


def test_lightgbm_with_categories_and_gaps():
    table = TEXT.astype({"c": "category"}).mask(RNG.random(X.shape) < 0.1)
    y = np.where(TWO, "yes", "no")
    model = LGBMClassifier(n_estimators=3, min_child_samples=3, n_jobs=1, verbose=-1)
    study = fuzz(model, table, y, scoring="neg_log_loss")
    assert_each_subset(study, lambda dims: by_hand(model, table[dims], y, "neg_log_loss"))


def test_an_inner_search_gets_the_groups():
    model = ms.GridSearchCV(Ridge(), {"alpha": [0.1, 100]}, cv=ms.GroupKFold(2))
    options = {"cv": ms.GroupKFold(2), "groups": SUBJECTS}
    expected = by_hand(model, X[["a"]], Y, params={"groups": SUBJECTS}, **options)
    study = fuzz(make_pipeline(FunctionTransformer(), model), X[["a"]], Y, **options)
    assert study.loss("a") == pytest.approx(expected)


def test_preprocessing_never_sees_a_test_row():
    class Forgetful(RegressorMixin, BaseEstimator):
        def fit(self, X, y):
            self.mean_ = X.mean()
            return self

        def predict(self, X):
            return np.full(len(X), self.mean_)

    # Only a scaler that was fitted to the training rows alone leaves their mean at zero.
    study = fuzz(make_pipeline(StandardScaler(), Forgetful()), np.arange(ROWS)[:, None], 0 * Y)
    assert study.loss("x0") < 1e-25


@pytest.mark.parametrize("seed", range(6))
def test_random_groups_fixed_columns_and_whole_weights(seed):
    rng = np.random.default_rng(seed)
    table, y = rng.normal(size=(30, 6)), rng.normal(size=30)
    groups = {name: rng.choice(5, rng.integers(1, 4), replace=False).tolist() for name in "pqr"}
    fixed, counts, fold = [5] * (seed % 2), rng.integers(4, size=30), np.arange(30) % 2
    model = make_pipeline(StandardScaler(), Lasso(0.05, tol=1e-13, max_iter=10**5))
    cv = ms.PredefinedSplit(fold)
    study = fuzz(model, table, y, groups, fixed=fixed, cv=cv, sample_weight=counts)
    rows = np.repeat(np.arange(30), counts)  # a weight of two is a repeated row

    def expected(dims):
        columns = sorted({*fixed, *(column for dim in dims for column in groups[dim])})
        return by_hand(model, table[rows][:, columns], y[rows], cv=ms.PredefinedSplit(fold[rows]))

    assert_each_subset(study, expected)
