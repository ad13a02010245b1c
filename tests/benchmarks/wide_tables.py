"""Searches of wide tables beside leaps, abess and forward selection, and the cost of rules."""

import io
import os
import shlex
import subprocess

import numpy as np
from abess.linear import LinearRegression as Abess
from benchmarks.measure import close, figure, timed
from sklearn.linear_model import LinearRegression, Ridge

import structural_fuzzing as sf
from structural_fuzzing.compositional import stepwise
from structural_fuzzing.masks import as_masks, masks_of, sizes_of

LEAPS = """
data <- as.matrix(read.table(file("stdin")))
last <- ncol(data)
time <- system.time(
  fit <- leaps::regsubsets(data[, -last], data[, last], nvmax = 12, nbest = 20, really.big = TRUE)
)
cat(time[["user.self"]], "\\n")
write.table(1 * summary(fit)$which[, -1], row.names = FALSE, col.names = FALSE)
"""


def table(rows, width):
    """Columns whose neighbours correlate at 0.8, of which ten explain half the variance."""
    rng = np.random.default_rng([rows, width])
    distances = np.abs(np.subtract.outer(range(width), range(width)))
    X = rng.normal(size=(rows, width)) @ np.linalg.cholesky(0.8**distances).T
    signal = X[:, rng.choice(width, 10, replace=False)] @ rng.choice([-1, 1], 10)
    return X, signal + signal.std() * rng.normal(size=rows)


def search(X, y, largest):
    def job():
        return sf.fuzz(LinearRegression(), X, y, max_dims=largest, progress=False)

    return timed(job, 2)


def no_worse(study, masks):
    """A check that at each size our best loss is at most that of the peer's best subset."""
    masks = as_masks(masks, study.landscape.n)
    sizes, theirs = sizes_of(masks), study.landscape.losses(masks)
    ours = study.best_by_size().set_index("n_dims")["loss"]
    ratios = np.array([ours[size] / theirs[sizes == size].min() for size in np.unique(sizes)])
    words = f"our loss is {ratios.min():.3f} to {ratios.max():.3f} of theirs, size by size"
    return ratios.max() <= 1 + 1e-9, words


def beside_leaps():
    """Needs R with the leaps package. The variable RSCRIPT may hold the command that starts it."""
    command = [*shlex.split(os.environ.get("RSCRIPT", "Rscript")), "-e", LEAPS]
    for rows in (200, 5000):
        X, y = table(rows, 40)
        data = io.StringIO()
        np.savetxt(data, np.column_stack([X, y]))
        printed = subprocess.check_output(command, input=data.getvalue(), text=True)
        seconds, *lines = printed.splitlines()
        masks = masks_of(np.loadtxt(lines).astype(bool))
        ours, study = search(X, y, 12)
        job = f"40 correlated columns, {rows:,} rows, sizes to 12"
        yield figure(job, "leaps", ours, float(seconds), target=10, check=no_worse(study, masks))


def beside_abess():
    for rows, width in ((300, 100), (1000, 500)):
        X, y = table(rows, width)

        def by_abess(X=X, y=y):
            return [Abess(support_size=[size]).fit(X, y).coef_ != 0 for size in range(1, 21)]

        theirs, members = timed(by_abess)
        ours, study = search(X, y, 20)
        job = f"{width} correlated columns, {rows:,} rows, sizes to 20"
        yield figure(job, "abess", ours, theirs, check=no_worse(study, masks_of(np.array(members))))

        fresh = sf.fuzz(LinearRegression(), X, y, cv=study.splits, max_dims=1, progress=False)
        moves = [1 << dim for dim in range(width)]
        theirs, path = timed(
            lambda fresh=fresh, moves=moves: stepwise(fresh.landscape, 0, moves, 20)
        )
        yield figure(
            job, "forward selection on our kernel", ours, theirs, check=no_worse(study, path)
        )


def under_rules():
    X, y = table(1000, 20)
    free, everything = timed(lambda: sf.fuzz(Ridge(), X, y, cv=5, progress=False), 3)
    chain = {f"x{dim + 1}": f"x{dim}" for dim in range(0, 20, 2)}
    for what, rules in (("one rule", {"x19": "x0"}), ("ten rules", chain)):

        def job(rules=rules):
            return sf.fuzz(Ridge(), X, y, cv=5, requires=rules, progress=False)

        ours, study = timed(job, 3)
        check = close(study.survey.losses, everything.survey.losses[study.survey.masks], 1e-9)
        yield figure(f"Ridge, 20 columns, {what}", "no rules", ours, free, target=1, check=check)
