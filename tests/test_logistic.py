"""The logistic kernel against scikit-learn's converged fits."""

import numpy as np
import pytest
import sklearn
from kernel_oracle import Case, random_design
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from structural_fuzzing.datasets import load_breast_cancer_groups
from structural_fuzzing.refit.kernels.logistic import WIDEST, Stack, newton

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


@pytest.mark.parametrize("seed", range(40))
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


def test_predictions_on_other_splits_ignore_the_test_targets():
    X, y = table()
    splits = [(np.arange(80), np.arange(80, 120))]
    expected = converged().fit(X[:80, :2], y[:80]).predict_proba(X[80:, :2])[:, 1]
    for targets in (y, np.append(y[:80], 1 - y[80:])):
        case = Case(converged(), X, targets)
        kernel = type(case.kernel)(case.problem.with_splits(splits), case.kernel.X)
        np.testing.assert_allclose(kernel.predict(kernel.switches(np.array([3])), 0)[0], expected)


def test_newton_recovers_from_a_start_that_overshoots():
    stack = Stack(np.array([[1.0, 1, 1, -1]]), np.zeros((3, 1), int))
    starts = np.array([[-9.0], [0], [9]])
    optima, _ = newton(stack, np.full(4, 0.25), np.zeros((3, 1)), starts)
    np.testing.assert_allclose(optima, np.log(3), 1e-8)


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


def test_an_unknown_option_or_a_third_class_is_refitted():
    class_count = Case(converged(), *load_iris(return_X_y=True), scoring="accuracy")
    assert class_count.kernel is None
    case = Case(converged(), *table())
    case.problem.learner.estimator.future_option = True
    assert type(case.kernel).recognise(case.problem) is None
