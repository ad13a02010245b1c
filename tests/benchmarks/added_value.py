"""Coverage and width of the interval for a difference in AUC, beside DeLong's.

Run it with `python -m benchmarks.added_value` from the tests folder.
"""

import numpy as np
from scipy.special import expit
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import structural_fuzzing as sf

# Rows, the marker's slope and the intercept.
DESIGNS = [(150, 0.8, -0.5), (400, 0.8, -0.5), (400, 0.4, -0.5), (400, 0.0, -0.5), (600, 0.8, -2.5)]


def patients(rng, rows, slope, intercept):
    X = rng.normal(size=(rows, 3)) + 0.4 * rng.normal(size=(rows, 1))
    return X, rng.random(rows) < expit(X @ [0.8, 0.5, slope] + intercept)


def delong_error(y, first, second):
    """The standard error of a difference of two AUCs (DeLong, DeLong and Clarke-Pearson 1988)."""
    wins = [np.heaviside(score[y, None] - score[~y], 0.5) for score in (first, second)]
    change = wins[1] - wins[0]
    return np.sqrt(sum(part.var(ddof=1) / len(part) for part in (change.mean(0), change.mean(1))))


def trial(seed, rows, slope, intercept, cv=5):
    """Whether our interval and DeLong's cover the gain on new patients, and the ratio of widths.

    The truth is the gain of the two models that a user takes away, fitted to all the rows.
    DeLong's method is given the out-of-fold predictions of one pass of the same folds.
    """
    rng = np.random.default_rng(seed)
    X, y = patients(rng, rows, slope, intercept)
    study = sf.fuzz(LogisticRegression(), X, y, fixed=[0, 1], cv=cv, progress=False)
    ours = study.compare([], ["x2"], scoring="roc_auc").iloc[1]

    X_new, y_new = patients(rng, 20_000, slope, intercept)
    fitted = [LogisticRegression().fit(X[:, :k], y).decision_function(X_new[:, :k]) for k in (2, 3)]
    truth = roc_auc_score(y_new, fitted[1]) - roc_auc_score(y_new, fitted[0])

    held_out = np.empty((2, rows))
    for fold, (_, test) in enumerate(study.splits[:5]):
        held_out[:, test] = study.landscape.source.held_out(np.arange(2), fold)[:, :, 1]
    gain = roc_auc_score(y, held_out[1]) - roc_auc_score(y, held_out[0])
    radius = norm.ppf(0.975) * delong_error(y, *held_out)
    covered = ours["low"] <= truth <= ours["high"]
    return covered, abs(gain - truth) <= radius, (ours["high"] - ours["low"]) / (2 * radius)


def coverage(trials=300, cv=5):
    """A row for each design. The default folds, cv=None, take ten times as long."""
    for rows, slope, intercept in DESIGNS:
        results = np.array([trial(seed, rows, slope, intercept, cv) for seed in range(trials)])
        yield {
            "design": f"{rows} rows, slope {slope}, intercept {intercept}",
            "covered": results[:, 0].mean(),
            "covered by DeLong's": results[:, 1].mean(),
            "median width over DeLong's": round(np.median(results[:, 2]), 2),
        }


if __name__ == "__main__":
    for row in coverage():
        print(row, flush=True)
