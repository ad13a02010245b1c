"""The linear kernel against scikit-learn's own fits and R's tables."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from kernel_oracle import Case, random_design
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.model_selection import KFold, LeaveOneOut, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

from structural_fuzzing import fuzz
from structural_fuzzing.datasets import load_hald, load_hitters
from structural_fuzzing.masks import all_masks, sizes_of
from structural_fuzzing.refit.kernels import linear, schur
from structural_fuzzing.refit.kernels.schur import eliminate

SCORINGS = [
    "neg_mean_squared_error", "neg_root_mean_squared_error", "r2", "neg_mean_absolute_error",
]  # fmt: skip
MODELS = {
    "plain": LinearRegression(),
    "ridge": Ridge(),
    "scaled": make_pipeline(StandardScaler(), LinearRegression()),
    "scaled ridge": make_pipeline(StandardScaler(), Ridge(3.0)),
}


def table(rows=40, width=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, width))
    return X, X[:, :3].sum(axis=1) + rng.normal(size=rows)


@pytest.mark.parametrize("seed", range(16))
def test_random_problems_equal_cross_val_score(seed):
    rng = np.random.default_rng(seed)
    X, options = random_design(rng, rows=rng.integers(30, 90), width=rng.integers(5, 9))
    y = X @ rng.normal(size=X.shape[1]) + rng.normal(size=len(X)) + 3
    X = (X + rng.normal(size=X.shape[1])) * 10 ** rng.uniform(-1, 1, X.shape[1])
    intercept = bool(rng.random() < 0.75)
    model = (Ridge(10 ** rng.uniform(-2, 2)), LinearRegression())[rng.integers(2)]
    model.set_params(fit_intercept=intercept)
    if rng.random() < 0.5:
        with_mean, with_std = (rng.random(2) < 0.7).tolist()
        model = make_pipeline(StandardScaler(with_mean=with_mean, with_std=with_std), model)
    cv = (3, ShuffleSplit(2, test_size=0.3), TimeSeriesSplit(2))[seed % 3]
    case = Case(model, X, y, scoring=SCORINGS[seed % 4], cv=cv, **options)
    case.landscape.losses(case.masks)
    case.check(1e-8, [0, case.landscape.full, *rng.choice(case.masks, 4)])
    assert not case.refitted


def test_sweeping_gathering_and_predicting_agree():
    X, y = table(200, 16)
    case = Case(Ridge(), X, y)
    swept, few = case.landscape.losses(case.masks), np.append(case.masks[::997], 2**16 - 1)
    np.testing.assert_allclose(Case(Ridge(), X, y).landscape.losses(few), swept[few], 1e-10)
    np.testing.assert_allclose(case.kernel.shares(few).sum(axis=1), swept[few], 1e-10)
    case.check(1e-8, few[::9])


def test_more_than_64_columns_up_to_a_size():
    case = Case(LinearRegression(), *table(150, 70))
    masks = all_masks(70, 2)
    case.landscape.losses(masks)
    case.check(1e-8, masks[::300])
    assert not case.refitted


def test_leave_one_out():
    Case(Ridge(), *table(12), cv=LeaveOneOut()).check(1e-8)


def in_last_fold_only(column):
    return np.where(np.arange(len(column)) >= 35, column, 0)


AWKWARD = {
    "duplicate": lambda X: X[:, 0],
    "constant": lambda X: np.full(len(X), 0.1),
    "zero": lambda X: np.zeros(len(X)),
    "sum": lambda X: X[:, 0] - 2 * X[:, 1],
    "near copy": lambda X: X[:, 0] + 1e-4 * X[:, 2],
    "nearer copy": lambda X: X[:, 0] + 1e-9 * X[:, 2],
    "copy on the training rows": lambda X: X[:, 0] + in_last_fold_only(X[:, 2]),
    "constant on the training rows": lambda X: in_last_fold_only(X[:, 2]),
    "timestamp": lambda X: 1.7e9 + 1e3 * X[:, 2],
    "nanosecond timestamp": lambda X: 1.7e18 + 1e15 * X[:, 2],
    "tiny": lambda X: 1e-9 * X[:, 2],
}


@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_column(kind, model):
    X, y = table()
    X[:, 2] = AWKWARD[kind](X)
    case = Case(MODELS[model], X, y, cv=3)
    case.check(1e-7, [4, 5, 6, 7])
    assert case.kernel


@pytest.mark.parametrize("model", MODELS)
def test_every_level_of_a_category(model):
    X, y = table()
    X = np.column_stack([X, np.eye(3)[np.arange(40) % 3]])
    case = Case(MODELS[model], X, y, cv=3, feature_groups={"x": [0, 1, 2], "level": [3, 4, 5]})
    case.check(1e-8)
    assert not case.refitted


@pytest.mark.parametrize("model", MODELS)
def test_more_columns_than_rows(model):
    case = Case(MODELS[model], *table(12, 14), cv=3)
    case.check(1e-7, [(1 << size) - 1 for size in (1, 6, 7, 8, 9, 14)])
    assert case.kernel


def test_huge_target_offset():
    X, y = table()
    Case(LinearRegression(), X, y + 1e7, cv=3).check(1e-7)


def test_perfect_fit_is_zero_and_never_negative():
    X, _ = table()
    case = Case(LinearRegression(), X, X[:, 0] + X[:, 1], cv=3)
    case.check(1e-8, atol=1e-20)
    assert case.landscape.losses(case.masks).min() >= 0


class Shifted(Ridge):
    def predict(self, X):
        return super().predict(X) + (X.shape[1] == 2)


@pytest.mark.parametrize(
    "model",
    [
        Shifted(),
        Lasso(0.1),
        LinearRegression(positive=True),
        Ridge(solver="lsqr", tol=0.3),
        make_pipeline(Normalizer(), Ridge()),
    ],
)
def test_other_models_are_refitted(model):
    case = Case(model, *table(), cv=2)
    case.check(1e-10, [3, 7])
    assert case.kernel is None


def test_a_kernel_rebuilt_on_other_splits():
    X, y = table()
    first, second = Case(Ridge(), X, y), Case(Ridge(), X, y, cv=KFold(3))
    ((_, losses),) = first.kernel.on(second.problem).losses(first.masks)
    np.testing.assert_allclose(losses, [second.expected(mask) for mask in range(8)], 1e-8)


@pytest.mark.parametrize("share", [0.5, 0.02])
def test_a_sweep_of_some_subsets_grows_only_their_branches(share, monkeypatch):
    case = Case(Ridge(), *table(100, 16))
    whole, grown = case.kernel_losses(case.masks), []

    def counting(grams, count):
        grown.append(grams[0][0, 0].size)
        return eliminate(grams, count)

    monkeypatch.setattr(schur, "eliminate", counting)
    wanted = case.masks[np.random.default_rng(0).random(len(whole)) < share]
    wanted = wanted[wanted >> 13 != 5]  # a whole block is forbidden too
    np.testing.assert_array_equal(case.kernel_losses(wanted), whole[wanted])
    assert 0 < sum(grown) < 5 * min(2**16, 4 * len(wanted))


def test_rules_among_forty_dimensions_keep_the_sweep(monkeypatch):
    case = Case(Ridge(), *table(100, 40))
    monkeypatch.delattr(linear, "_gather")
    chains = (1 << np.arange(31)) - 1 << 10  # each later dimension requires the one before
    masks = np.sort((chains[:, None] | np.arange(1024)).ravel())
    case.landscape.losses(masks)
    case.check(1e-8, masks[5::9000])


@pytest.mark.parametrize("kind", ["all but one", "nested"])
def test_wide_subsets_by_downdating_and_by_one_factorisation(kind, monkeypatch):
    case = Case(Ridge(), *table(60, 70), cv=2)
    full = case.landscape.full
    masks = [full ^ 1 << dim if kind == "all but one" else full >> dim for dim in range(50)]
    solve = np.linalg.solve
    monkeypatch.setattr(np.linalg, "solve", lambda a, b: solve(a, b) if a.shape[-1] < 9 else None)
    case.landscape.losses(masks)
    case.check(1e-8, masks[::16])


def test_threads_change_no_digit():
    X, y = table(100, 17)
    one, two = Case(Ridge(), X, y), Case(Ridge(), X, y, n_jobs=2)
    np.testing.assert_array_equal(one.kernel_losses(one.masks), two.kernel_losses(two.masks))
    np.testing.assert_array_equal(*(c.kernel.shares(c.masks[:5000]) for c in (one, two)))


def test_the_quadratic_is_the_loss_itself():
    X, y = table(60, 5)
    case = Case(Ridge(3.0), X, y, fixed=[4], feature_groups={"a": [0, 1], "b": [2]}, scoring="r2")
    quadratic = case.kernel.quadratic()
    picks = [*quadratic.fixed, *quadratic.groups[0], -1]
    grams = quadratic.train[np.ix_(picks, picks)], quadratic.test[np.ix_(picks, picks)]
    assert quadratic.exact
    assert eliminate(grams, 3)[1].sum() == pytest.approx(case.expected(0b01), rel=1e-9)


def test_a_large_copy_does_not_hide_how_small_a_column_is():
    rng = np.random.default_rng(0)
    large, small = 5e7 * rng.normal(size=200), rng.random(200)
    y = 5 * small + 0.1 * rng.normal(size=200)
    Case(LinearRegression(), np.column_stack([large, small, 1e6 * small]), y).check(1e-6)


@pytest.mark.parametrize("front", [[], [SimpleImputer()]])
def test_a_column_that_the_rank_cut_off_would_drop_stops_the_study(front):
    X, y = table(200)
    X = pd.DataFrame(X, columns=list("abc"))
    model = make_pipeline(*front, LinearRegression())
    factor = next(f for f in (1e7, 1e15) if LinearRegression().fit(X * [f, 1, 1], y).rank_ < 3)
    with pytest.raises(ValueError, match=r"'a' has a standard deviation of .*e\+.*StandardScaler"):
        fuzz(model, X * [factor, 1, 1], y)
    for fit, scale in ((model, 1e4), (MODELS["scaled"], factor)):
        study = fuzz(fit, X * [scale, 1, 1], y, cv=3)
        assert study.loss(["a", "b"]) < 0.9 * study.loss(["a"])


@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("kind", ["duplicate", "near copy", "timestamp"])
def test_single_precision(kind, model):
    X, y = table()
    X[:, 2] = AWKWARD[kind](X)
    Case(MODELS[model], X.astype(np.float32), y, cv=2).check(5e-3, [3, 5, 7])


def test_single_precision_rounds_a_target_with_a_large_offset():
    X, y = table()
    Case(LinearRegression(), X.astype(np.float32), 1000 + 1e-4 * y, cv=2).check(1e-6, [3, 7])


@pytest.mark.parametrize(("name", "load"), [("hitters", load_hitters), ("hald_cement", load_hald)])
def test_best_subsets_equal_r(name, load):
    answers = json.loads((Path(__file__).parent / "data" / "answers.json").read_text())
    X, y = load()
    rows = np.arange(len(y))
    case = Case(LinearRegression(), X, y, cv=[(rows, rows)])
    losses, sizes = case.landscape.losses(case.masks), sizes_of(case.masks)
    for size, answer in enumerate(answers[name]["exhaustive"], 1):
        best = np.where(sizes == size, losses, np.inf).argmin()
        assert set(case.landscape.names_of(best)) == set(answer["vars"])
        assert losses[best] * len(y) == pytest.approx(answer["rss"], rel=1e-9)
    assert not case.refitted
