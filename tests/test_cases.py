"""Untidy and bad inputs: each gives the right result, or an early error that names the cause."""

import html
import io
import re
import time
import warnings
from typing import ClassVar

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

import structural_fuzzing as sf

RNG, ROWS = np.random.default_rng(2), 150
X = pd.DataFrame(RNG.normal(size=(ROWS, 3)), columns=list("abc"))
Y = 2 * X["a"] + X["b"] + RNG.normal(size=ROWS) / 2
TREE = DecisionTreeRegressor(max_depth=3)


HALVES = KFold(2)


def fuzz(*arguments, cv=HALVES, progress=False, **options):
    return sf.fuzz(*arguments, cv=cv, progress=progress, **options)


def squared_error(model, table, y=Y):
    return -cross_val_score(model, table, y, cv=HALVES, scoring="neg_mean_squared_error").mean()


class Spy(RegressorMixin, BaseEstimator):
    """Least squares that keeps every table that it is fitted to or tested on."""

    fitted: ClassVar[list] = []
    tested: ClassVar[list] = []

    def __init__(self, before_fit=None):
        self.before_fit = before_fit

    def fit(self, X, y):
        self.fitted.append(X)
        self.factor_ = (self.before_fit and self.before_fit(X)) or 1
        self.slopes_ = np.linalg.lstsq(X, y)[0]
        return self

    def predict(self, X):
        self.tested.append(X)
        return np.asarray(X) @ self.slopes_ * self.factor_


@pytest.fixture(autouse=True)
def forget():
    Spy.fitted.clear()
    Spy.tested.clear()


def test_strings_with_a_pipeline_that_picks_by_dtype_and_one_hot_stays_one_dimension():
    table = X[["b"]].assign(kind=pd.cut(X["a"], [-9, -0.5, 0.5, 9], labels=list("xyz")).astype(str))
    prepare = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        (OneHotEncoder(), make_column_selector(dtype_exclude="number")),
    )
    model = make_pipeline(prepare, Ridge())
    study = fuzz(model, table, Y)
    assert study.names == ("b", "kind") and study.recommended() == ("b", "kind")
    for dims in (["b"], ["kind"], ["b", "kind"]):
        assert study.loss(dims) == pytest.approx(squared_error(model, table[dims]))


def test_a_transformer_that_names_a_and_b_transforms_only_b_of_b_and_c():
    negate = FunctionTransformer(np.negative)
    model = make_pipeline(
        make_column_transformer((negate, ["a", "b"]), remainder="passthrough"), Spy()
    )
    fuzz(model, X, Y, max_dims=1).loss(["b", "c"])
    np.testing.assert_array_equal(Spy.fitted[-1], (X[["b", "c"]] * [-1, 1])[: ROWS // 2])


@pytest.mark.parametrize("model", [Ridge(), KNeighborsRegressor()])
@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (X.assign(a=X["a"].mask(X.index == 7)), r"'a' has missing values \(1\)"),
        (X.assign(a=X["a"].mask(X.index == 7)).convert_dtypes(), "'a' has missing values"),
        (X.assign(a=X["a"].mask(X.index == 7, np.inf)), "'a' has infinite values"),
        (X.assign(a=X["a"].astype(object).mask(X.index == 7, "n/a")), "'a' has .* not numbers"),
        (np.ma.masked_equal(X.to_numpy(), X["a"][7]), "'x0' has missing values"),
    ],
)
def test_one_bad_value_in_the_best_column_stops_the_run(model, table, cause):
    with pytest.raises(ValueError, match=cause):
        fuzz(model, table, Y)


@pytest.mark.parametrize(
    "options", [{"fixed": "a"}, {"feature_groups": {"g": ["b", "a"], "h": "c"}}]
)
def test_the_bad_column_is_named_wherever_it_is(options):
    with pytest.raises(ValueError, match="Column 'a' has missing"):
        fuzz(Ridge(), X.assign(a=X["a"].mask(X.index == 7)), Y, **options)


@pytest.mark.parametrize("model", [Ridge(), TREE, KNeighborsRegressor()])
def test_rows_of_weight_zero_are_as_if_deleted(model):
    real = X.index % 2 == 0
    junk = Y.where(real, RNG.choice([np.nan, 1e9], ROWS))
    weighted = fuzz(model, X.where(pd.Series(real), axis=0), junk, sample_weight=real)
    deleted = fuzz(model, X[real], Y[real])
    assert weighted.subsets().equals(deleted.subsets())
    assert weighted.summary() == deleted.summary()


def test_no_subject_is_on_both_sides_of_a_split_or_a_resample():
    subjects = pd.Series(RNG.permutation(ROWS) // 10).map("subject {}".format)
    study = fuzz(Spy(), X[["a", "b"]], Y, groups=subjects, cv=5)
    assert len(Spy.fitted) == 3 * 5
    for train, test in zip(Spy.fitted, Spy.tested, strict=True):
        assert set(subjects[train.index]).isdisjoint(subjects[test.index])
    blocks = study.landscape.source.problem.folds.blocks  # which intervals and resamples draw whole
    assert len(set(zip(subjects, blocks, strict=True))) == len(set(blocks)) == 15


@pytest.mark.parametrize(
    "make_cv",
    [
        lambda: KFold(3, shuffle=True, random_state=1).split(X),
        lambda: KFold(3, shuffle=True),
        lambda: ShuffleSplit(3, random_state=np.random.RandomState(0)),
    ],
)
def test_identical_columns_score_identically(make_cv):
    table, model = X[["a"]].assign(copy=X["a"]), DecisionTreeRegressor(splitter="random")
    study, again = (fuzz(model, table, Y, cv=make_cv()) for _ in range(2))
    assert study.loss("a") == study.loss("copy") == again.loss("a")
    assert model.random_state is None


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize(("common", "scoring"), [("u", "roc_auc"), ("uv", "roc_auc_ovr")])
def test_a_class_too_rare_for_the_auc_is_named(common, scoring):
    y = ["rare"] * 3 + list(common * ROWS)[3:ROWS]
    with pytest.raises(ValueError, match="Class 'rare', which has 3 rows"):
        fuzz(LogisticRegression(), X, y, scoring=scoring, cv=5)


@pytest.mark.parametrize(("fault", "cause"), [(lambda: 1 / 0, "ZeroDiv"), (lambda: np.nan, "NaN")])
def test_a_failed_subset_is_listed_and_the_rest_finish(fault, cause, tmp_path):
    study = fuzz(Spy(lambda table: list(table) == ["a", "b"] and fault()), X, Y)
    [(dims, error)] = study.failures().to_numpy()
    assert dims == ("a", "b") and cause in error
    assert len(study.subsets()) == 7 and dims not in set(study.subsets()["dims"])
    assert "failed on 1 subset" in study.summary()
    with pytest.raises(ValueError, match=r"needs the subset \('a', 'b'\), which failed"):
        study.importance()
    assert study.honest_loss().value < study.loss([])
    assert cause in study.to_html(tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_model_that_needs_two_columns_fails_only_on_one():
    study = fuzz(make_pipeline(PCA(2), Ridge()), X, Y)
    assert list(study.failures()["dims"]) == [("a",), ("b",), ("c",)]
    assert study.recommended() == ("a", "b")


def test_a_warning_from_every_fit_is_shown_once():
    def complain(table):
        warnings.warn(f"stopped after {len(Spy.fitted)} steps", stacklevel=1)

    with pytest.warns(UserWarning) as caught:
        fuzz(Spy(complain), X, Y)
    assert len(Spy.fitted) == 14 and [str(w.message) for w in caught] == ["stopped after 1 steps"]


def test_the_fits_and_the_time_are_told_after_one_fit(capsys, monkeypatch):
    now = [time.time()]
    monkeypatch.setattr("tqdm.std.time", lambda: now[0])

    def slow(table):
        if len(Spy.fitted) == 2:
            raise KeyboardInterrupt
        now[0] += 3

    with pytest.raises(KeyboardInterrupt):
        fuzz(Spy(slow), RNG.normal(size=(ROWS, 26)), Y, cv=5, progress=True)
    before, after = capsys.readouterr().err.split("\r")[1:3]
    assert "1,024 subsets, 5,120 fits" in before
    assert re.search(r"about 4:15:5\d left", after)  # 5,119 more fits of 3 s


def test_a_column_that_groups_share_is_used_once():
    groups = {"left": ["a", "b"], "right": ["b", "c"]}
    study = fuzz(Spy(), X, Y, groups)
    assert {"".join(table) for table in Spy.fitted} == {"ab", "bc", "abc"}
    assert study.loss(["left", "right"]) == pytest.approx(squared_error(Spy(), X))
    fast = fuzz(Ridge(100), X, Y, groups)  # a repeated column would halve its penalty
    assert fast.loss(["left", "right"]) == pytest.approx(squared_error(Ridge(100), X))


def test_an_odd_name_appears_as_typed(tmp_path):
    name = "a_b & <c> $5"
    study = fuzz(LinearRegression(), X.rename(columns={"a": name}), Y)
    page = study.to_html(tmp_path / "report.html").read_text(encoding="utf-8")
    assert name in study.summary() and html.escape(name) in page and "<c>" not in page
    assert r"a\_b \&" in study.to_latex() and r"\$5" in study.to_latex()
    figure, drawn = study.plot("importance").figure, io.StringIO()
    with plt.rc_context({"svg.fonttype": "none"}):
        figure.savefig(drawn, format="svg")
    plt.close(figure)
    assert html.escape(name) in drawn.getvalue()


SUBJECTS, CLASSES = np.arange(ROWS) // 10, np.where(Y > 0, "up", "down")
BAD_ARGUMENTS = [
    ({"estimator": Ridge}, "estimator must be .* not its class"),
    ({"estimator": StandardScaler()}, "needs predict"),
    ({"estimator": SVC(), "y": CLASSES}, "Brier score needs predict_proba"),
    ({"estimator": LogisticRegression()}, "y is continuous"),
    ({"estimator": LogisticRegression(), "y": ["up"] * ROWS}, "only one class, 'up'"),
    ({"estimator": LogisticRegression(), "y": ["up", np.nan] * 75}, r"y has missing values \(75"),
    ({"estimator": LogisticRegression(), "y": ["up", 1] * 75}, "y mixes labels"),
    ({"estimator": LogisticRegression(), "y": CLASSES, "scoring": "f1"}, "pos_label"),
    ({"X": X["a"]}, r"X must be a table .* \(150,\)"),
    ({"X": X[:0]}, "X must be a table"),
    ({"X": X.set_axis(list("aab"), axis=1)}, r"repeated: \['a'\]"),
    ({"y": None}, "y is None"),
    ({"y": "a"}, r"write table\['a'\]"),
    ({"y": Y[1:]}, "y must have one value for each of X's 150 rows"),
    ({"y": Y[::-1]}, r"index of y .149, 148, 147, …. and that of X .0, 1, 2"),
    ({"y": Y.mask(Y > 3)}, "y has missing values"),
    ({"y": CLASSES}, "no classifier"),
    (
        {"feature_groups": {"g": ["a", "z"]}},
        r"Unknown column 'z' in feature group 'g'.*\['a', 'b', 'c'\]",
    ),
    ({"feature_groups": {"g": [3]}}, "index 3 in feature group 'g' is out of range"),
    ({"feature_groups": {"g": [True, False, True]}}, "by label or position"),
    ({"feature_groups": {"g": slice(2)}}, "by label or position"),
    ({"feature_groups": {"g": []}}, "'g' has no columns"),
    ({"feature_groups": {1: "a", "1": "b"}}, "repeated"),
    ({"feature_groups": [["a"], ["b"]]}, "must be a dict"),
    ({"fixed": ["z"]}, "Unknown column 'z' in fixed"),
    ({"fixed": list("abc")}, "Every column is fixed"),
    ({"scoring": "mse"}, "Unknown scoring 'mse'"),
    ({"scoring": "accuracy"}, "scoring='accuracy' doesn't suit"),
    ({"scoring": mean_squared_error}, "make_scorer"),
    ({"scoring": ["r2"]}, "one scorer"),
    ({"cv": KFold}, "not its class"),
    ({"cv": 151}, "cv can't split these rows"),
    ({"cv": GroupKFold()}, "cv can't split .*'groups'"),
    ({"cv": iter([])}, "cv gave no folds"),
    ({"cv": [([0, 1], [150])]}, "positions among 150 rows"),
    ({"cv": [(range(5, 150), range(5))], "groups": SUBJECTS}, "group 0 on both sides"),
    ({"groups": {"g": ["a"]}}, "go in feature_groups"),
    ({"groups": np.where(SUBJECTS, SUBJECTS, np.nan)}, r"groups has missing values \(10"),
    ({"sample_weight": Y}, "none negative"),
    ({"sample_weight": Y.abs()}, "Spy takes no weights"),
    ({"max_dims": 0}, "max_dims"),
    ({"cache": True}, "cache must be the path"),
]


@pytest.mark.parametrize(("change", "cause"), BAD_ARGUMENTS, ids=[c for _, c in BAD_ARGUMENTS])
def test_bad_arguments_are_refused_before_any_fit(change, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        fuzz(**{"estimator": Spy(), "X": X, "y": Y, **change})
    assert not Spy.fitted


def bowl(params):
    return float(np.sum(np.log(params) ** 2)), {}


BAD_FOR_THE_BOOK = [
    ({"dim_names": ["a", "a"]}, r"repeated: \['a'\]"),
    ({"dim_names": []}, "at least one dimension"),
    ({"dim_names": "ab"}, "as a list"),
    ({"bounds": {"z": (1, 2)}}, r"Unknown dimension 'z'.*\['a', 'b'\]"),
    ({"evaluate_fn": None}, "evaluate_fn must be a function"),
    ({"evaluate_fn": lambda params: 1.0}, "must return a pair"),
    ({"evaluate_fn": lambda params: (params, {})}, "must return a pair"),
    ({"evaluate_fn": lambda params: (1.0, [2.0])}, "must return a pair"),
    ({"evaluate_fn": lambda params: (1.0, {}, 3)}, "must return a pair"),
    ({"evaluate_fn": lambda params: (np.nan, {})}, "(?s)fails on 'a', 'b'.*NaN"),
    ({"inactive_value": 1.0}, "inactive_value=1 lies inside the search range"),
    ({"bounds": (1, 1e7)}, "lies inside the search range"),
    ({"dim_names": list(map(str, range(300))), "max_dims": 20}, "limit is .*max_dims"),
]


@pytest.mark.parametrize("search", ["adaptive", "grid", "switch"])
@pytest.mark.parametrize(("change", "cause"), BAD_FOR_THE_BOOK)
def test_bad_input_to_the_books_enumeration(change, cause, search):
    arguments = {"dim_names": ["a", "b"], "evaluate_fn": bowl, "search": search}
    with pytest.raises((TypeError, ValueError), match=cause):
        sf.enumerate_subsets(**arguments | change)


@pytest.mark.parametrize(
    ("dims", "cause"),
    [([3], "out of range"), ([-1], "out of range"), (["z"], "Unknown"), (["a", 0], "repeated")],
)
def test_bad_dimensions_at_both_doors(dims, cause):
    with pytest.raises(ValueError, match=cause):
        sf.optimize_subset(dims, list("abc"), bowl)
    with pytest.raises(ValueError, match=cause):
        fuzz(Ridge(), X, Y).loss(dims)
