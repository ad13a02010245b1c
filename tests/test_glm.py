"""The Newton kernel against scikit-learn's own fits."""

import numpy as np
import pytest
import sklearn
from benchmarks.agreement import differences
from kernel_oracle import Case, random_design
from scipy.stats import spearmanr
from sklearn.linear_model import (
    GammaRegressor,
    LogisticRegression,
    PoissonRegressor,
    TweedieRegressor,
)
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from structural_fuzzing.datasets import load_breast_cancer_groups
from structural_fuzzing.masks import indices_of
from structural_fuzzing.refit.kernels.glm import WIDEST
from structural_fuzzing.refit.kernels.schur import eliminate

SCORINGS = [
    "neg_brier_score", "neg_log_loss", "roc_auc", "accuracy", "balanced_accuracy", "f1",
    "f1_macro", "precision", "recall", "roc_auc_ovr",
]  # fmt: skip
OLD_API = LogisticRegression().get_params().get("penalty") == "l2"
UNPENALISED = {"penalty": None} if OLD_API else {"C": np.inf}
LASSO = {"penalty": "l1"} if OLD_API else {"l1_ratio": 1}

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.UndefinedMetricWarning", "ignore:Setting penalty=None"
)


def converged(**options):
    return LogisticRegression(**{"solver": "newton-cholesky", "tol": 1e-11} | options)


def table(rows=120, width=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, width))
    return X, (X[:, :3].sum(axis=1) + rng.logistic(size=rows) > 0.5).astype(int)


@pytest.mark.parametrize("seed", range(20))
def test_random_problems_equal_the_converged_fit(seed):
    rng = np.random.default_rng(seed)
    X, options = random_design(rng, rows=rng.integers(150, 250), width=rng.integers(5, 8))
    y = (X @ rng.normal(0, 0.5, X.shape[1]) + rng.logistic(size=len(X)) > 0.3).astype(int)
    X = (X + rng.normal(size=X.shape[1])) * 10 ** rng.uniform(-1, 1, X.shape[1])
    model = converged(**UNPENALISED if seed % 3 == 0 else {"C": 10 ** rng.uniform(-2, 2)})
    model.set_params(fit_intercept=bool(rng.random() < 0.75))
    if rng.random() < 0.5:
        with_mean, with_std = (rng.random(2) < 0.7).tolist()
        model = make_pipeline(StandardScaler(with_mean=with_mean, with_std=with_std), model)
    case = Case(model, X, y, scoring=SCORINGS[seed % 10], cv=3, **options)
    case.landscape.losses(case.masks)
    case.check(1e-6, [0, case.landscape.full, *rng.choice(case.masks, 3)])
    assert not case.refitted


@pytest.mark.parametrize("seed", range(6))
def test_more_classes_equal_the_converged_fit(seed):
    rng = np.random.default_rng(seed)
    X, options = random_design(rng, rows=200, width=6)
    classes = 3 + seed % 2
    y = (X @ rng.normal(0, 0.5, (6, classes)) + rng.gumbel(size=(200, classes))).argmax(axis=1)
    model = converged(C=10 ** rng.uniform(-2, 1), fit_intercept=seed != 5)
    scoring = ["neg_brier_score", "neg_log_loss", "accuracy", "f1_macro", "roc_auc_ovr"][seed % 5]
    case = Case(model, 2 * X + 1, y, scoring=scoring, cv=2, **options)
    case.check(1e-6, [0, 1, 6, case.landscape.full])
    assert not case.refitted


AMOUNTS = {
    "Poisson": (PoissonRegressor(alpha=0.1), lambda rng, mean: rng.poisson(mean)),
    "large counts": (PoissonRegressor(alpha=0), lambda rng, mean: rng.poisson(1e4 * mean)),
    "no intercept": (
        PoissonRegressor(fit_intercept=False),
        lambda rng, mean: rng.poisson(9 * mean),
    ),
    "gamma": (GammaRegressor(alpha=0.01), lambda rng, mean: rng.gamma(2, 500 * mean)),
    "Tweedie": (TweedieRegressor(power=1.4), lambda rng, mean: rng.gamma(rng.poisson(mean), 3)),
    "normal": (TweedieRegressor(), lambda rng, mean: 10 * rng.normal(mean)),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", AMOUNTS)
def test_counts_and_amounts_equal_the_converged_fit(name, seed):
    rng = np.random.default_rng(seed)
    X, options = random_design(rng, rows=150, width=6)
    model, draw = AMOUNTS[name]
    y = draw(rng, np.exp(X @ rng.normal(0, 0.3, 6)))
    model.set_params(solver="newton-cholesky", tol=1e-9)
    scoring = "neg_mean_poisson_deviance" if seed and name != "normal" else "r2"
    case = Case(model, X + 1, y, scoring=scoring, cv=2, **options)
    case.check(1e-6, [0, 1, 6, case.landscape.full])
    assert not case.refitted


def test_a_long_table_starts_from_a_sample_and_ends_at_the_optimum():
    X, y = table(9000)
    X[:, 2] = np.arange(9000) % 1000 < 3  # too rare for the sample to estimate
    case = Case(converged(), X, y, cv=2)
    case.check(1e-6, [3, 4, 7])
    assert not case.refitted


def test_default_models_on_random_problems_are_within_half_a_percent():
    gaps = np.concatenate([differences(seed, 2) for seed in range(30)])
    assert np.isnan(gaps).mean() < 0.5
    assert np.nanmax(gaps) <= 0.005


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(6))
def test_an_unscaled_column_with_a_large_mean_and_a_rare_class(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal([1013, 0, 0], [10, 1, 1], (400, 3))
    y = rng.logistic(size=400) + (X[:, 0] - 1013) / 30 + X[:, 1] / 2 > 3
    Case(LogisticRegression(), X, y, scoring="roc_auc", cv=3).check(0.005, [1, 2, 3])


def test_a_row_on_the_boundary_is_settled_by_refitting_its_fold_alone():
    X, y = table()
    splits = list(KFold(4).split(X))
    train, test = splits[2]
    fitted = LogisticRegression().fit(X[train], y[train])
    X[test[0], 0] -= fitted.decision_function(X[test[:1]])[0] / fitted.coef_[0, 0] - 1e-9
    case = Case(LogisticRegression(), X, y, scoring="accuracy", cv=splits)
    case.check(1e-10, [7])
    assert set(case.kernel.settled) == {(7, 2)}
    assert not case.refitted
    assert case.kernel.shares(np.array([7])).sum() == pytest.approx(case.expected(7))


@pytest.mark.parametrize("classes", [2, 3])
def test_the_quadratic_ranks_subsets_as_the_loss_does(classes):
    rng = np.random.default_rng(classes)
    X = random_design(rng, rows=400, width=6)[0]
    y = (X @ rng.normal(0, 0.6, (6, classes)) + rng.gumbel(size=(400, classes))).argmax(axis=1)
    case = Case(LogisticRegression(), X, y, scoring="neg_log_loss", cv=3)
    for around in (0, 63):
        quadratic, scores = case.kernel.quadratic(around), []
        for mask in case.masks:
            picks = [*indices_of(mask), *range(-quadratic.targets, 0)]
            grams = quadratic.train[np.ix_(picks, picks)], quadratic.test[np.ix_(picks, picks)]
            scores.append(eliminate(grams, len(indices_of(mask)))[1].trace().sum())
        assert spearmanr(scores, case.landscape.losses(case.masks)).statistic > 0.97


def test_threads_change_no_digit():
    X, y = table(width=9)
    one, two = Case(LogisticRegression(), X, y), Case(LogisticRegression(), X, y, n_jobs=2)
    np.testing.assert_array_equal(one.kernel_losses(one.masks), two.kernel_losses(two.masks))


@pytest.mark.parametrize(
    "options",
    [
        {"solver": "lbfgs", "max_iter": 1000},
        {"solver": "newton-cg", "tol": 1e-9},
        {"solver": "liblinear", "C": 0.1, "intercept_scaling": 0.5},
        {"class_weight": "balanced"},
        {"class_weight": {"no": 1, "yes": 4}},
        {"C": np.inf},
        {"alpha": 20} if hasattr(LogisticRegression(), "alpha") else {"C": 1 / 20},
    ],
    ids=str,
)
def test_options_and_text_labels(options):
    X, y = table()
    labels = np.array(["no", "yes"])[y]
    case = Case(converged(**options), X + 1, labels, scoring="neg_log_loss", cv=2)
    case.check(1e-6, [0, 2, 7])
    assert not case.refitted


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.skipif("penalty" not in LogisticRegression().get_params(), reason=sklearn.__version__)
@pytest.mark.parametrize("penalty", ["l2", None])
def test_the_penalty_argument_keeps_the_kernel_even_where_it_is_deprecated(penalty):
    case = Case(converged(penalty=penalty), *table(), cv=2)
    case.check(1e-6, [3, 7])
    assert not case.refitted


def test_breast_cancer_groups():
    X, y, groups = load_breast_cancer_groups()
    groups = {name: X.columns.get_indexer(group).tolist() for name, group in groups.items()}
    masks = [1, 100, 683, 1023]
    for model, rtol in ((converged(), 1e-6), (LogisticRegression(), 5e-3)):
        case = Case(make_pipeline(StandardScaler(), model), X, y, feature_groups=groups)
        case.check(rtol, masks)
        assert not case.refitted


@pytest.mark.parametrize("scoring", ["neg_log_loss", "roc_auc"])
def test_copies_constants_timestamps_and_tied_rows(scoring):
    X, y = table()
    X = np.column_stack([X[:, 0].round(), X[:, 0].round(), np.full(120, 0.1), 1.7e9 + X[:, 1]])
    case = Case(make_pipeline(StandardScaler(), converged()), X, y, scoring=scoring, cv=2)
    case.check(1e-6, [1, 3, 4, 5, 8, 15])
    assert case.refitted <= {4}


def test_a_loss_does_not_depend_on_the_other_subsets_asked_for():
    case = Case(LogisticRegression(), *table(width=7))
    together = case.landscape.losses(case.masks)
    for mask in case.masks[::11]:
        ((_, alone),) = case.kernel.losses(mask[None])
        assert alone[0] == pytest.approx(together[mask], rel=1e-11)
    np.testing.assert_allclose(case.kernel.shares(case.masks).sum(axis=1), together, 1e-11)


def test_predictions_are_probabilities_and_ignore_the_test_targets():
    X, y = table()
    splits = [(np.arange(40, 120), np.arange(40)), (np.arange(80), np.arange(80, 120))]
    expected = converged().fit(X[:80, :2], y[:80]).predict_proba(X[80:, :2])[:, 1]
    for targets in (y, np.append(y[:80], 1 - y[80:])):
        kernel = Case(converged(), X, targets, cv=splits, scoring="accuracy").kernel
        for folds in ([1], None):
            *_, predictions = kernel.predictions(np.array([3]), folds)
            np.testing.assert_allclose(predictions[0], expected)


def test_subsets_that_separate_the_classes_are_refitted():
    X, y = table()
    X[:, 2] = y + 0.1 * X[:, 2]
    case = Case(LogisticRegression(**UNPENALISED), X, y, scoring="neg_log_loss", cv=2)
    case.check(1e-10, [4, 5, 6, 7])
    case.check(1e-3, [1, 2, 3])
    assert case.refitted == {4, 5, 6, 7}


def test_subsets_on_which_the_solver_stops_early_are_refitted():
    X, y = table()
    case = Case(LogisticRegression(**UNPENALISED), X * [1, 1, 1e-4], y, cv=2)
    case.check(1e-10, [4, 5, 6, 7])
    case.check(1e-3, [1, 2, 3])
    assert case.refitted == {4, 5, 6, 7}


def test_very_wide_subsets_are_refitted():
    groups = {"few": [0, 1], "many": list(range(2, WIDEST + 3))}
    case = Case(converged(), *table(width=WIDEST + 3), feature_groups=groups, cv=2)
    case.check(1e-6)
    assert case.refitted == {2, 3}


class Subclass(LogisticRegression):
    pass


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "model",
    [
        Subclass(),
        LogisticRegression(max_iter=2),
        LogisticRegression(tol=0.1),
        LogisticRegression(solver="saga", random_state=0),
        LogisticRegression(solver="liblinear", random_state=0, **LASSO),
    ],
    ids=str,
)
def test_other_models_are_refitted(model):
    case = Case(model, *table(), cv=2)
    case.check(1e-10, [3, 7])
    assert case.kernel is None


def test_an_unknown_option_or_a_cost_that_is_not_convex_is_refitted():
    X, y = table()
    assert Case(TweedieRegressor(power=3), X, y + 1.0).kernel is None
    kernel = Case(converged(), X, y).kernel
    kernel.model.future_option = True
    assert not kernel.recognises(kernel.prepared)
