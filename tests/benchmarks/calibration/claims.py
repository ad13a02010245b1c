"""Verdicts, relations and honest losses against a planted truth.

The target depends on `a` strongly and on `b` weakly. `twin` is nearly a copy of `a`, `echo`
depends on `a` too, and `noise` depends on nothing. None of those three adds anything.
"""

import numpy as np
import pandas as pd
from benchmarks.calibration import repeated
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import structural_fuzzing as sf

_BOOSTING = {"n_estimators": 30, "num_leaves": 6, "learning_rate": 0.15, "n_jobs": 1, "verbose": -1}
_ENCODER = make_column_transformer(
    (
        OneHotEncoder(handle_unknown="ignore", sparse_output=False),
        make_column_selector(dtype_include="category"),
    ),
    remainder="passthrough",
)
MODELS = {
    "least squares": LinearRegression(),
    "encoded least squares": make_pipeline(_ENCODER, LinearRegression()),
    "logistic": LogisticRegression(),
    "tree": DecisionTreeClassifier(min_samples_leaf=15),
    "boosted": LGBMRegressor(**_BOOSTING),
    "boosted classifier": LGBMClassifier(**_BOOSTING),
    "forest": RandomForestRegressor(10, min_samples_leaf=5),
}
DIMENSIONS = ["a", "b", "twin", "echo", "noise"]


def planted(rng, rows, design, classes, weak):
    """X, y, the feature groups and the clusters. `weak` is the coefficient of `b`."""
    clusters = np.arange(rows) // 10
    values = rng.normal(size=(rows, 12))
    if design == "clusters":  # which share half of the variance of every column and of the error
        values = (values + rng.normal(size=(rows, 12))[clusters]) / np.sqrt(2)
    a, b, jitter, echo, noise, error = values.T[:6]
    X = pd.DataFrame({"a": a, "b": b, "twin": a + 0.1 * jitter, "echo": 0.6 * a + 0.8 * echo})
    X["noise"], groups = noise, {name: [name] for name in DIMENSIONS}
    signal = a + weak * b
    if design == "unequal variances":
        error = error * np.exp(0.4 * noise + 0.3 * echo - 0.25)
    elif design == "categories":
        for name in "echo", "noise":
            X[name] = pd.cut(
                X[name], [-np.inf, -1.2, -0.6, 0, 0.4, 0.8, 1.4, np.inf], labels=list("tuvwxyz")
            )
    elif design == "groups of columns":
        for place, column in enumerate(values.T[6:]):
            X[f"more {place}"] = column
            groups[["echo", "noise"][place % 2]].append(f"more {place}")
    elif design == "curved":
        X["echo"] = a**2 + 0.4 * echo
        signal = signal + 0.5 * a**2
    y = signal + error
    if classes:
        offset = 4.5 if design == "rare class" else 0.7
        y = (1.7 * signal - offset > (rng.logistic(size=rows) + 1.8 * error) / np.sqrt(2)) * 1
    return X, y, groups, clusters if design == "clusters" else None


def false_claims(study):
    """Whether the study made a false claim of each kind."""
    verdict = study.importance()["verdict"]
    relation = dict(study.interactions()[["dims", "relation"]].to_numpy())
    related = {dims for dims, word in relation.items() if word in ("substitutes", "complements")}
    return {
        "needed": (verdict[["twin", "echo", "noise"]] == "needed").any(),
        # Fitting a useless dimension does cost something, so only the useful ones count here.
        "harmful": (verdict[["a", "b"]] == "harmful").any(),
        "replaceable": (verdict[["b", "noise"]] == "replaceable").any(),
        "unneeded": (verdict[["a", "b", "twin"]] == "unneeded").any(),
        "related": any("noise" in dims for dims in related),
        "additive": relation["a", "twin"] == "additive",
    }


def true_loss(model, scoring, old, new, columns):
    """The loss on new rows of the model of these columns, fitted to all the old ones."""
    if not columns:
        model = DummyClassifier() if is_classifier(model) else DummyRegressor()
    fitted = clone(model).fit(old[0][columns], old[1])
    score = get_scorer(scoring)(fitted, new[0][columns], new[1])
    return -score if scoring.startswith("neg_") else 1 - score


def one_study(seed, model, rows, design="plain", scoring=None):
    rng, estimator = np.random.default_rng(seed), MODELS[model]
    classes = is_classifier(estimator)
    # About three standard errors, so that it is often missed, but always well past the margin.
    weak = max(3 / np.sqrt(rows), 0.2) * (2 if classes else 1)
    X, y, groups, clusters = planted(rng, rows, design, classes, weak)
    study = sf.fuzz(
        estimator, X, y, groups, scoring=scoring, groups=clusters, random_state=seed, progress=False
    )
    kept = {column for name in study.recommended() for column in groups[name]}
    scoring = scoring or ("neg_brier_score" if classes else "neg_mean_squared_error")
    new = planted(rng, 20_000, design, classes, weak)
    truth = true_loss(estimator, scoring, (X, y), new, [column for column in X if column in kept])
    honest = study.honest_loss()
    return false_claims(study) | {
        "b found": study.importance()["verdict"]["b"] == "needed",
        "twin replaceable": study.importance()["verdict"]["twin"] == "replaceable",
        "honest": honest.value,
        "truth": truth,
        "covers": honest.low <= truth <= honest.high,
    }


# The model, the rows, the design, the scorer, and the number of studies.
DESIGNS = [
    ("least squares", 40, "plain", None, 300),
    ("least squares", 100, "plain", None, 150),
    ("least squares", 400, "plain", None, 150),
    ("least squares", 4000, "plain", None, 150),
    ("least squares", 300, "clusters", None, 150),
    ("least squares", 200, "unequal variances", None, 150),
    ("least squares", 200, "groups of columns", None, 150),
    ("encoded least squares", 300, "categories", None, 150),
    ("least squares", 300, "plain", "neg_mean_absolute_error", 150),
    ("least squares", 300, "plain", "r2", 150),
    ("logistic", 80, "plain", None, 100),
    ("logistic", 400, "clusters", None, 100),
    ("logistic", 800, "rare class", None, 100),
    *(
        ("logistic", 500, "plain", scoring, 80)
        for scoring in ("neg_log_loss", "roc_auc", "accuracy", "f1", "recall")
    ),
    ("tree", 500, "plain", "recall", 100),
    ("tree", 800, "rare class", "roc_auc", 100),
    ("boosted", 400, "curved", None, 50),
    ("boosted", 400, "clusters", None, 50),
    ("boosted", 400, "categories", None, 50),
    ("boosted", 400, "groups of columns", None, 50),
    ("forest", 300, "curved", None, 50),
]


def figures(designs=DESIGNS):
    for model, rows, design, scoring, runs in designs:
        about = {"model": model, "rows": rows, "design": design, "scoring": scoring}
        means = repeated(one_study, runs, **about).mean().to_dict()
        means["honest over true"] = means.pop("honest") / means.pop("truth")
        yield about | {"studies": runs} | means


def on_noise(seed, model, rows, columns, scoring=None):
    """Whether anything is recommended among correlated columns that have nothing to do with y."""
    rng, estimator = np.random.default_rng(seed), MODELS[model]
    X = rng.normal(size=(rows, columns)) + 0.7 * rng.normal(size=(rows, 1))
    y = rng.permutation(rows) % 2 if is_classifier(estimator) else rng.normal(size=rows)
    study = sf.fuzz(estimator, X, y, scoring=scoring, random_state=seed, progress=False)
    return {"recommends": bool(study.recommended())}


def noise_figures():
    for model, rows, columns, scoring, runs in [
        ("least squares", 40, 8, None, 400),
        ("least squares", 300, 8, None, 400),
        ("least squares", 4000, 12, None, 400),
        ("logistic", 60, 5, "roc_auc", 200),
        ("logistic", 1000, 5, None, 200),
        ("tree", 300, 4, "recall", 150),
        ("boosted", 300, 4, None, 100),
    ]:
        about = {"model": model, "rows": rows, "columns": columns, "scoring": scoring}
        yield about | {"studies": runs, **repeated(on_noise, runs, **about).mean()}
