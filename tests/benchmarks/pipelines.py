"""`fuzz` beside a loop of `cross_val_score`, on ten dimensions, with few rows and with many."""

import tempfile
from pathlib import Path

import numpy as np
from benchmarks.measure import close, figure, rounded, timed
from benchmarks.tables import mixed_table, ordinary
from sklearn.base import is_classifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.tree import DecisionTreeRegressor

import structural_fuzzing as sf
from structural_fuzzing.masks import indices_of, sizes_of

ROWS = {"small": 500, "large": 20_000}
FOLDS = KFold(5, shuffle=True, random_state=0)
SEED = 2027
SQUARED = "neg_mean_squared_error"


def fair_sample(count):
    """Subsets of ten dimensions and their complements, so that each is in exactly half."""
    masks = np.arange(1, 1023)
    halves = np.random.default_rng(SEED).choice(masks[sizes_of(masks) <= 5], count // 2)
    return np.concatenate([halves, 1023 - halves])


def beside_a_loop(name, model, X, y, scoring, *, target, tolerance, repeats=2):
    """Our whole study, and the loop timed on a sample of its 1,023 subsets."""
    masks = fair_sample(16 if len(y) < 5000 else 8)

    def loop():
        tables = (X.take(list(indices_of(mask)), axis=1) for mask in masks)
        return [-cross_val_score(model, T, y, scoring=scoring, cv=FOLDS).mean() for T in tables]

    def study():
        return sf.fuzz(model, X, y, scoring=scoring, cv=FOLDS, progress=False)

    ours, found = timed(study, repeats)
    theirs, losses = timed(loop)
    check = close(found.landscape.losses(masks), np.array(losses), tolerance)
    job, theirs = f"{name}, {len(y):,} rows", theirs * 1023 / len(masks)
    return figure(job, "a loop", ours, theirs, target=target, check=check, sampled=True)


def table_for(model, rows):
    X, signal = mixed_table(rows, SEED)
    y = signal + np.random.default_rng(SEED).logistic(size=rows)
    return X, y > 0.5 if is_classifier(model) else y


def with_pipeline(name, model, rows, **options):
    scoring = "neg_brier_score" if is_classifier(model) else SQUARED
    X, y = table_for(model, rows)
    return beside_a_loop(f"Pipeline and {name}", ordinary(model), X, y, scoring, **options)


def ridge():
    for rows in ROWS.values():
        yield with_pipeline("ridge", Ridge(), rows, target=400, tolerance=1e-4, repeats=3)


def logistic():
    for rows in ROWS.values():
        model = LogisticRegression()
        yield with_pipeline("logistic regression", model, rows, target=100, tolerance=0.005)


def tree():
    """Every subset is really fitted, so the large table is a smaller one."""
    model = DecisionTreeRegressor(max_depth=3, random_state=0)
    for rows in (500, 3000):
        yield with_pipeline("a small tree", model, rows, target=5, tolerance=1e-9, repeats=1)


def families():
    for rows in ROWS.values():
        rng = np.random.default_rng(SEED)
        X = rng.normal(size=(rows, 10)) + 0.6 * rng.normal(size=(rows, 1))
        scores = X @ rng.normal(0, 0.4, (10, 3))
        counts = rng.poisson(np.exp(scores[:, 0] / 2))
        classes = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
        poisson, deviance = PoissonRegressor(alpha=0.01), "neg_mean_poisson_deviance"
        jobs = [
            ("Poisson regression", poisson, counts, deviance, 30, 0.005),
            ("Three-class logistic", LogisticRegression(), classes, "neg_brier_score", 15, 0.005),
            (
                "Discriminant analysis",
                LinearDiscriminantAnalysis(),
                classes,
                "neg_brier_score",
                100,
                1e-8,
            ),
        ]
        for name, model, y, scoring, target, tolerance in jobs:
            yield beside_a_loop(name, model, X, y, scoring, target=target, tolerance=tolerance)


def whole_job(name, model, rows, report):
    X, y = table_for(model, rows)
    search, study = timed(lambda: sf.fuzz(ordinary(model), X, y, progress=False))
    summary, _ = timed(study.summary)
    html, _ = timed(lambda: study.to_html(report))
    times = {"fuzz": search, "summary": summary, "report": html, "all": search + summary + html}
    row = {"job": f"Pipeline and {name}, {rows:,} rows", "folds": len(study.splits)}
    return row | {step: rounded(seconds) for step, seconds in times.items()}


def whole_jobs():
    """From the table to the report, with every argument at its default."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.html"
        whole_job("ridge", Ridge(), 3000, report)  # which loads the modules and fonts
        for name, model in (("ridge", Ridge()), ("logistic regression", LogisticRegression())):
            for rows in ROWS.values():
                yield whole_job(name, model, rows, report)
        yield whole_job("a small tree", DecisionTreeRegressor(max_depth=3), 500, report)
