"""`fuzz` beside mlxtend's selectors, on the same estimator, folds and scorer."""

import warnings

import numpy as np
from benchmarks.measure import close, figure, timed
from mlxtend.feature_selection import ExhaustiveFeatureSelector, SequentialFeatureSelector
from sklearn.base import is_classifier
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine, make_regression
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import structural_fuzzing as sf
from structural_fuzzing.masks import mask_of

SQUARED = "neg_mean_squared_error"


class Race:
    """Every subset by `fuzz`, and by mlxtend.

    With `sampled`, mlxtend visits only the subsets of the middle size, which have the mean
    number of columns, and its time is scaled up.
    """

    def __init__(self, model, X, y, groups=None, *, scoring=None, repeats=1, sampled=False):
        groups = groups or [[column] for column in range(X.shape[1])]
        scoring = scoring or ("neg_log_loss" if is_classifier(model) else SQUARED)
        named, count, self.sampled = dict(enumerate(groups)), len(groups), sampled
        self.ours, self.study = timed(
            lambda: sf.fuzz(model, X, y, named, scoring=scoring, cv=5, progress=False), repeats
        )
        selector = ExhaustiveFeatureSelector(
            model, *((count // 2, count // 2) if sampled else (1, count)),
            print_progress=False, scoring=scoring, cv=self.study.splits,
            feature_groups=groups if count < X.shape[1] else None,
        )  # fmt: skip
        seconds, _ = timed(lambda: selector.fit(X, y))
        subsets = selector.subsets_.values()
        self.theirs = seconds * (2**count - 1) / len(subsets)
        self.masks = [
            mask_of(dim for dim, group in enumerate(groups) if group[0] in subset["feature_idx"])
            for subset in subsets
        ]
        scores = np.array([subset["avg_score"] for subset in subsets])
        self.losses = -scores if scoring.startswith("neg_") else 1 - scores

    def figure(self, job, target, tolerance):
        check = close(self.study.landscape.losses(self.masks), self.losses, tolerance)
        options = {"target": target, "check": check, "sampled": self.sampled}
        return figure(job, "mlxtend", self.ours, self.theirs, **options)


def spot_check(study, model, X, y):
    """A check of an exhaustive study's best subsets against `cross_val_score`."""
    best = study.best_by_size().query("n_dims > 0")
    columns = [[study.names.index(name) for name in dims] for dims in best["dims"]]
    options = {"scoring": SQUARED, "cv": study.splits}
    refitted = [-cross_val_score(model, X[:, on], y, **options).mean() for on in columns]
    agrees, words = close(best["loss"].to_numpy(), np.array(refitted), 1e-8, "best of each size")
    return agrees and study.exhaustive, words


def linear():
    race = Race(Ridge(), *load_diabetes(return_X_y=True), repeats=5)
    yield race.figure("Ridge, 1,023 subsets of the diabetes data", 1000, 1e-8)

    X, y = make_regression(1000, 22, noise=30, random_state=0)
    ours, study = timed(lambda: sf.fuzz(Ridge(), X, y, cv=5, progress=False))
    job, check = "Ridge, 4,194,304 subsets of 1,000 rows", spot_check(study, Ridge(), X, y)
    yield figure(job, "mlxtend, on those 1,023", ours, race.theirs, target=1, check=check)


def logistic():
    X, y = load_breast_cancer(return_X_y=True)
    X, groups = X[:, np.arange(30).reshape(3, 10).T.ravel()], np.arange(30).reshape(10, 3).tolist()
    scaled = make_pipeline(StandardScaler(), LogisticRegression())
    race = Race(scaled, X, y, groups, repeats=3, sampled=True)
    yield race.figure("Logistic regression, 10 breast-cancer groups", 40, 0.005)

    converged = LogisticRegression(solver="newton-cholesky", tol=1e-10)
    race = Race(converged, X, y, groups, repeats=2, sampled=True)
    yield race.figure("The same, unscaled and converged", 40, 1e-6)

    for name, scoring in (("accuracy", "accuracy"), ("AUC", "roc_auc")):
        race = Race(scaled, X[:, :24], y, groups[:8], scoring=scoring, sampled=True)
        yield race.figure(f"Logistic regression by {name}, 8 of the groups", None, 0.005)

    warnings.filterwarnings("ignore", "Setting penalty=None")
    unpenalised = make_pipeline(StandardScaler(), LogisticRegression(C=np.inf, max_iter=1000))
    race = Race(unpenalised, X[:, :21], y, groups[:7], sampled=True)
    yield race.figure("Logistic regression with no penalty, 7 of the groups", None, 0.005)


def within_budget(name, model, X, y, whole):
    """A search of 256 subsets, judged against a study of all 1,023."""
    scoring = "neg_log_loss" if is_classifier(model) else SQUARED
    study = sf.fuzz(model, X, y, scoring=scoring, cv=whole.splits, budget=256, progress=False)
    found, best = (each.best_by_size().set_index("n_dims")["loss"] for each in (study, whole))
    near = sum(found.get(size, np.inf) <= 1.01 * best[size] for size in range(1, 11))
    fitted = len(study.landscape.outcomes.keys() - {0})
    check = near >= 9, f"within 1% of the best at {near} of 10 sizes"
    job = f"{name}, ten columns, budget=256"
    return figure(job, "mlxtend", 5 * fitted, 5 * 1023, unit="fits", target=4, check=check)


def refits():
    X, y = load_diabetes(return_X_y=True)
    wines, cultivars = load_wine(return_X_y=True)
    cheap = {
        "Decision tree": (DecisionTreeRegressor(max_depth=3, random_state=0), X, y),
        "Nearest neighbours": (KNeighborsRegressor(), X, y),
        "Naive Bayes": (GaussianNB(), wines[:, :10], cultivars),
    }
    for name, problem in cheap.items():
        race = Race(*problem, sampled=True)
        yield race.figure(f"{name}, 1,023 subsets", 1.5, 1e-8)
        yield within_budget(name, *problem, race.study)
    race = Race(RandomForestRegressor(30, random_state=0), X[:, :4], y)
    yield race.figure("Random forest, 15 subsets", 1, 1e-8)


def forward():
    rng = np.random.default_rng(30)
    X = rng.normal(size=(300, 30)) + rng.normal(size=(300, 4)) @ rng.normal(size=(4, 30))
    y = X[:, :8] @ rng.normal(size=8) + rng.normal(size=300)
    ours, study = timed(lambda: sf.fuzz(KNeighborsRegressor(), X, y, progress=False))
    found = study.best_by_size().set_index("n_dims")["loss"]
    selector = SequentialFeatureSelector(
        KNeighborsRegressor(), 12, scoring=SQUARED, cv=study.splits
    )
    theirs, _ = timed(lambda: selector.fit(X, y))
    ratios = np.array([found[k] / -step["avg_score"] for k, step in selector.subsets_.items()])
    better, worse = (ratios < 1 - 1e-8).sum(), (ratios > 1 + 1e-8).sum()
    check = not worse and not study.exhaustive, f"of 12 sizes, {better} better, {worse} worse"
    job = "Nearest neighbours, default search of 30 columns"
    yield figure(job, "mlxtend, 12 steps forward", ours, theirs, check=check)
