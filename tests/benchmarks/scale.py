"""Two workers against one, and the largest jobs against their limits of time and memory."""

from functools import partial

import numpy as np
from benchmarks.measure import close, figure, peak_megabytes, timed
from benchmarks.selection import spot_check
from joblib.externals.loky import get_reusable_executor
from sklearn.datasets import load_diabetes, make_regression
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge

import structural_fuzzing as sf


def workers():
    X, y = load_diabetes(return_X_y=True)

    def losses(n_jobs):
        forest = RandomForestRegressor(100, random_state=0)
        return sf.fuzz(forest, X[:, :6], y, cv=3, n_jobs=n_jobs, progress=False).survey.losses

    (one, alone), (two, shared) = timed(lambda: losses(1)), timed(lambda: losses(2))
    get_reusable_executor().shutdown()
    job = "Two workers with their start-up, a slow forest"
    yield figure(job, "one worker", two, one, target=1.7, check=close(shared, alone, 0))


def threads():
    X, y = make_regression(5000, 22, noise=30, random_state=0)
    jobs = {
        "Two threads, ridge on 22 columns": (Ridge(), X, y),
        "Two threads, logistic regression on 12": (LogisticRegression(), X[:, :12], y > 0),
    }
    for job, problem in jobs.items():
        (one, alone), (two, shared) = (
            timed(partial(sf.fuzz, *problem, cv=5, n_jobs=n_jobs, progress=False), 2)
            for n_jobs in (1, 2)
        )
        check = close(shared.survey.losses, alone.survey.losses, 0)
        yield figure(job, "one thread", two, one, check=check)


def linear_memory():
    X, y = make_regression(1000, 24, noise=30, random_state=0)
    study = sf.fuzz(Ridge(), X, y, cv=5, progress=False)
    check = spot_check(study, Ridge(), X, y)
    job = "Ridge, 16,777,216 subsets of 1,000 rows"
    yield figure(job, "a limit", peak_megabytes(), 2000, unit="MB", target=1, check=check)


def summary():
    X, y, slopes = make_regression(1000, 20, n_informative=6, noise=30, coef=True, random_state=0)
    study = sf.fuzz(Ridge(), X, y, progress=False)
    seconds, _ = timed(study.summary)
    chosen = {study.names.index(name) for name in study.recommended()}
    planted = set(np.flatnonzero(slopes).tolist())
    words = f"recommends {len(chosen & planted)} planted columns and {len(chosen - planted)} others"
    job, check = "summary() of 1,048,576 linear subsets", (chosen and chosen <= planted, words)
    yield figure(job, "a limit", seconds, 10, target=1, check=check)
