"""Kernels beside `cross_val_score` on random problems, with every model at its defaults."""

import warnings

import numpy as np
from benchmarks.measure import figure
from benchmarks.tables import mixed_table, ordinary
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.linear_model import (
    GammaRegressor,
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    Ridge,
    TweedieRegressor,
)
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from structural_fuzzing.masks import indices_of
from structural_fuzzing.refit.kernels.choice import find_kernel
from structural_fuzzing.refit.prepared import prepare
from structural_fuzzing.refit.problem import make_problem

SMOOTH = ["neg_brier_score", "neg_log_loss"]
SQUARED = ["neg_mean_squared_error", "neg_mean_absolute_error", "r2"]


def draw_classifier(rng, signal):
    classes = int(rng.choice([2, 2, 3]))
    noisy = signal * 10 ** rng.uniform(-0.7, 0.7) + rng.logistic(size=len(signal))
    rare = rng.uniform(max(0.02, 12 / len(signal)), 1 / classes)
    y = np.digitize(noisy, np.quantile(noisy, [0.4, 1 - rare][3 - classes :]))
    models = [
        LogisticRegression(),
        LogisticRegression(),
        LogisticRegression(C=10 ** rng.uniform(-2, 3)),
        LogisticRegression(class_weight="balanced"),
        LogisticRegression(solver="liblinear" if classes == 2 else "newton-cg"),
        LinearDiscriminantAnalysis(),
    ]
    jumping = ["accuracy", "f1_macro", "roc_auc" if classes == 2 else "roc_auc_ovr"]
    return models[rng.integers(len(models))], y, str(rng.choice(SMOOTH + jumping))


def draw_regressor(rng, signal):
    mean = np.exp(signal / 2 + rng.uniform(-2, 4))
    counts, amounts = rng.poisson(mean), rng.gamma(3, mean / 3)
    alpha = rng.choice([1, 1, 0.01, 0])
    choices = [
        (PoissonRegressor(alpha=alpha), counts, ["neg_mean_poisson_deviance"]),
        (GammaRegressor(alpha=alpha), amounts, ["neg_mean_gamma_deviance"]),
        (TweedieRegressor(power=1.5, alpha=alpha), amounts * (counts > 0), []),
        (Ridge(), signal + rng.normal(size=len(signal)), []),
        (LinearRegression(), signal + rng.normal(size=len(signal)), []),
    ]
    model, y, own = choices[rng.integers(len(choices))]
    return model, y, str(rng.choice(SQUARED + 2 * own))


def draw_problem(seed):
    """A model, a table, its target and a scorer. More than half of the tables are not scaled."""
    rng = np.random.default_rng(seed)
    rows, form = int(10 ** rng.uniform(2, 3.3)), rng.choice(["raw", "raw", "scaled", "mixed"])
    levels = (3, int(rng.choice([5, 20]))) if form == "mixed" else ()
    X, signal = mixed_table(rows, seed, numbers=5 - len(levels), levels=levels)
    model, y, scoring = (draw_classifier if rng.random() < 0.6 else draw_regressor)(rng, signal)
    if form == "mixed" and rng.random() < 0.6:
        return ordinary(model), X, y, scoring
    if form == "mixed":
        encode = make_column_transformer(
            (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
            remainder=SimpleImputer(),
        )
        return make_pipeline(encode, model), X, y, scoring
    X = ((X - X.mean()) / X.std()).fillna(0).to_numpy()
    offsets = rng.choice([0, 1, 3, 10, 100], 5, p=[0.4, 0.3, 0.15, 0.1, 0.05])
    X = (X + offsets) * 10 ** (rng.uniform(-1, 1, 5) * rng.uniform(0, 2))
    if rng.random() < 0.15:
        X = X.astype(np.float32)
    return make_pipeline(StandardScaler(), model) if form == "scaled" else model, X, y, scoring


def differences(seed, count=3):
    """Some subsets' relative differences from scikit-learn; NaN for one left to be refitted."""
    model, X, y, scoring = draw_problem(seed)
    problem = make_problem(model, X, y, scoring=scoring, cv=3)
    masks = np.sort(np.random.default_rng(seed).choice(np.arange(1, 32), count, replace=False))
    gaps = np.full(count, np.nan)
    if kernel := find_kernel(prepare(problem)):
        ((_, losses),) = kernel.losses(masks)
        for place in np.flatnonzero(~np.isnan(losses)):
            columns = X.take(list(indices_of(masks[place])), axis=1)
            with warnings.catch_warnings(action="ignore"):
                scores = cross_val_score(
                    model, columns, y, scoring=scoring, cv=problem.folds.splits
                )
            expected = (not scoring.startswith("neg_")) - scores.mean()
            gaps[place] = abs(losses[place] - expected) / max(expected, 1e-12)
    return gaps


def figures():
    gaps = np.concatenate([differences(seed) for seed in range(150)])
    answered, worst = gaps[~np.isnan(gaps)], 100 * np.nanmax(gaps)
    words = f"kernels answered {len(answered)} of {len(gaps)} subsets, and the rest are refitted"
    job = "Largest gap from scikit-learn, 150 random problems"
    yield figure(job, "a limit", worst, 0.5, unit="%", target=1, check=(worst <= 0.5, words))
