"""The discriminant kernel against scikit-learn's own fits."""

import numpy as np
import pytest
from kernel_oracle import Case, random_design
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA

SCORINGS = ["neg_brier_score", "neg_log_loss", "accuracy", "f1_macro", "roc_auc_ovr"]


def table(rows=90, width=3, classes=3):
    y = np.arange(rows) % classes
    return np.random.default_rng(0).normal(size=(rows, width)) + y[:, None] / 2, y


@pytest.mark.parametrize("seed", range(12))
def test_random_problems_equal_cross_val_score(seed):
    rng = np.random.default_rng(seed)
    X, options = random_design(rng, rows=120, width=6)
    options.pop("sample_weight", None)
    classes = 2 + seed // 4
    y = (X @ rng.normal(0, 0.5, (6, classes)) + rng.gumbel(size=(120, classes))).argmax(axis=1)
    X = (X + rng.normal(size=6)) * 10 ** rng.uniform(-1, 1, 6)
    models = [LDA(), LDA(priors=rng.dirichlet([5] * classes)), LDA("lsqr"), LDA("eigen")]
    case = Case(models[seed % 4], X, y, scoring=SCORINGS[seed % 5], cv=3, **options)
    case.check(1e-8, [0, 1, 6, case.landscape.full])
    assert not case.refitted


AWKWARD = {
    "duplicate": lambda X, y: X[:, 0],
    "sum": lambda X, y: X[:, 0] - 2 * X[:, 1],
    "near copy": lambda X, y: X[:, 0] + 1e-4 * X[:, 2],
    "nearer copy": lambda X, y: X[:, 0] + 1e-7 * X[:, 2],
    "copy but for the class": lambda X, y: X[:, 0] + y,
    "zero on the training rows": lambda X, y: 1.0 * (np.arange(len(y)) == 0),
    "far apart": lambda X, y: X[:, 2] + 60 * (y > 0),
    "the class itself": lambda X, y: y / 10,
    "timestamp": lambda X, y: 1.7e9 + 1e3 * X[:, 2],
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_column(kind):
    X, y = table()
    X[:, 2] = AWKWARD[kind](X, y)
    Case(LDA(), X, y, cv=3).check(1e-3 if kind == "far apart" else 1e-6, [3, 5, 6, 7])


def test_more_columns_than_rows():
    case = Case(LDA(), *table(18, 14), cv=3)
    case.check(1e-6, [(1 << size) - 1 for size in (1, 8, 9, 10, 14)])
    assert case.kernel


def test_a_fold_that_lacks_a_class_is_refitted():
    X, y = table()
    y[:2] = 3
    case = Case(LDA(), X, y, scoring="accuracy", cv=[(np.arange(30, 90), np.arange(30))])
    case.check(1e-10, [3, 7])
    assert case.kernel is None


@pytest.mark.parametrize("model", [LDA("lsqr", shrinkage=0.3), LDA("eigen", "auto"), LDA(tol=0.9)])
def test_other_models_are_refitted(model):
    case = Case(model, *table(), cv=2)
    case.check(1e-10, [3, 7])
    assert case.kernel is None
