"""The adaptive search beside the book's grid, on families of random models.

A family takes a generator and a number of dimensions, and returns a function from parameters
to a loss. A dimension that is off costs little: a huge penalty would put any search within 1%.
"""

import time
from unittest.mock import patch

import numpy as np
from benchmarks.measure import figure
from scipy.optimize import differential_evolution

from structural_fuzzing.core import enumerate_subsets
from structural_fuzzing.functions import adaptive


def logs(params):
    """Base-10 logarithms, with zero for the dimensions that are off."""
    return np.log10(params) * (params < 1000)


def bowl(rng, n):
    target, weights, idle = rng.uniform([[-1.8], [0.3], [0]], [[1.8], [3], [0.5]], (3, n))
    return lambda p: np.where(p < 1000, weights * (logs(p) - target) ** 2, idle).sum()


def valley(rng, n):
    target = rng.uniform(-1.5, 1.5, n)
    axes = np.linalg.qr(rng.normal(size=(n, n)))[0] * np.geomspace(0.2, 4, n)
    return lambda p: (((logs(p) - target) @ axes) ** 2).sum()


def absolute_errors(rng, n):
    effects = rng.normal(size=(n, 8))
    metrics = rng.uniform(-1.5, 1.5, n) @ effects + rng.normal(0, 0.2, 8)
    return lambda p: abs(logs(p) @ effects - metrics).mean()


def weighted_distance(rng, n):
    squares = rng.normal(size=(12, n)) ** 2
    seen = np.exp(-np.sqrt(squares @ 10 ** rng.uniform(-1.5, 1, n))) + rng.normal(0, 0.02, 12)
    return lambda p: abs(np.exp(-np.sqrt(squares @ (1 / p))) - seen).mean()


def weighted_regression(rng, n):
    X = rng.normal(size=(40, n)) + rng.normal(size=(40, 1))
    y = X @ 10 ** rng.uniform(-1.5, 1, n) + rng.normal(0, 0.3, 40)
    return lambda p: ((X @ (1 / p) - y) ** 2).mean()


def ripples(rng, n):
    target, waves = rng.uniform(-1.5, 1.5, n), rng.normal(0, 3, (n, 3))
    axes = np.eye(n) + rng.normal(0, 0.3, (n, n))

    def loss(p):
        x = logs(p)
        return (((x - target) @ axes) ** 2).sum() + 0.3 * (1 + np.sin(x @ waves)).sum()

    return loss


def wells(rng, n):
    centres = rng.uniform(-1.7, 1.7, (4, n))
    depths, widths = rng.uniform(0.4, 1, 4), rng.uniform(0.5, 1.2, 4)
    return lambda p: 2 - (depths / np.exp((logs(p) - centres) ** 2 @ (p < 1000) / widths**2)).max()


def decay_curve(rng, n):
    times, amounts = np.geomspace(0.02, 50, 20)[:, None], rng.uniform(0.5, 2, n)
    seen = np.exp(-times * 10 ** rng.uniform(-1.5, 1.5, n)) @ amounts + rng.normal(0, 0.05, 20)
    return lambda p: ((np.exp(-times * p) @ amounts - seen) ** 2).mean()


def ridge_penalties(rng, n):
    X = rng.normal(size=(60, n)) + rng.normal(size=(60, 1))
    y = X @ rng.normal(size=n) + rng.normal(0, 2, 60)
    gram, moments = X[:12].T @ X[:12], X[:12].T @ y[:12]
    return lambda p: ((X[12:] @ np.linalg.solve(gram + np.diag(p), moments) - y[12:]) ** 2).mean()


def worst_error(rng, n):
    target, effects = rng.uniform(-1.5, 1.5, n), rng.normal(size=(n, 8))
    return lambda p: abs((logs(p) - target) @ effects).max()


def rastrigin(rng, n):
    target = rng.uniform(-1.5, 1.5, n)

    def loss(p):
        x = logs(p) - target
        return (x**2 + 1 - np.cos(2 * np.pi * x)).sum()

    return loss


def rounded_loss(rng, n):
    smooth = valley(rng, n)
    return lambda p: np.ceil(2 * smooth(p)) / 2


def rounded_parameters(rng, n):
    target, axes = rng.uniform(-1.5, 1.5, n), np.eye(n) + rng.normal(0, 0.3, (n, n))
    return lambda p: abs((np.round(2 * logs(p)) / 2 - target) @ axes).mean()


def accuracy(rng, n):
    X = rng.normal(size=(200, n))
    y = X @ 10 ** rng.uniform(-1, 0.5, n) + rng.normal(0, 0.7, 200) > 0.5
    return lambda p: np.count_nonzero((X @ (1 / p) > 0.5) != y) / 200


def missed_targets(rng, n):
    target = rng.uniform(-1.5, 1.5, n)
    effects = rng.normal(size=(n, 10)) * (rng.random((n, 10)) < 0.5)
    return lambda p: 1 + np.count_nonzero(abs((logs(p) - target) @ effects) > 0.5)


def nearest_neighbour(rng, n):
    X = rng.normal(size=(70, n))
    y = X[:, 0] * X[:, 1] + 0.5 * X[:, 2] > 0
    squares = ((X[:30, None] - X[30:]) * 10 ** rng.uniform(-0.5, 0.5, n)) ** 2
    return lambda p: np.count_nonzero(y[30:][(squares @ (1 / p)).argmin(axis=1)] != y[:30]) / 30


def thresholds(rng, n):
    X = 10 ** rng.normal(0, 0.8, (150, n))
    y = (10 ** rng.uniform(0.5, 1.5, n) < X).any(axis=1) ^ (rng.random(150) < 0.1)
    return lambda p: np.count_nonzero((p < X).any(axis=1) != y) / 150


SMOOTH = [bowl, valley, weighted_regression, ridge_penalties]
RUGGED = [absolute_errors, weighted_distance, ripples, wells, decay_curve, worst_error, rastrigin]
STEPPED = [
    rounded_loss, rounded_parameters, accuracy, missed_targets, nearest_neighbour, thresholds,
]  # fmt: skip


def campaign(model, n, search, max_dims=4):
    """The best loss that a search finds for each subset, and its number of evaluations."""
    calls = 0

    def evaluate_fn(params):
        nonlocal calls
        calls += 1
        return float(model(params)), {}

    results = enumerate_subsets(list(map(str, range(n))), evaluate_fn, max_dims, search=search)
    return np.array([result.mae for result in sorted(results, key=lambda r: r.dims)]), calls


def against_grid(family):
    """Our evaluations, the grid's, and whether each subset is at most 1% worse, on three models."""
    models = [(family(np.random.default_rng([1, i]), n), n) for i, n in enumerate((5, 5, 6))]
    grid, grid_calls = zip(*(campaign(*model, "grid") for model in models), strict=True)
    ours, our_calls = zip(*(campaign(*model, "adaptive") for model in models), strict=True)
    return sum(our_calls), sum(grid_calls), np.concatenate(ours) <= 1.01 * np.concatenate(grid)


def scipys_evolution(trials, evaluations, rng):
    """SciPy's in place of ours: vectorised, which is its fastest, and with its best settings."""
    fittest = np.argsort(trials.values, kind="stable")[:30]
    known = [[trials.values[place] for place in fittest]]
    if generations := max(evaluations - len(trials), 0) // 30:
        differential_evolution(
            lambda points: known.pop() if known else trials.evaluate(points.T.clip(0, 1)),
            [(0, 1)] * trials.k, strategy="currenttobest1bin", maxiter=generations, tol=0, atol=-1,
            mutation=(0.4, 1.4), recombination=1, seed=rng, polish=False, updating="deferred",
            init=np.array(trials.points)[fittest], vectorized=True,
        )  # fmt: skip


def against_scipy():
    def run():
        started = time.process_time()
        losses = [campaign(f(np.random.default_rng(1), 5), 5, "adaptive")[0] for f in STEPPED]
        return time.process_time() - started, np.concatenate(losses)

    run()  # loads SciPy and draws the Sobol points
    our_time, ours = run()
    with patch.object(adaptive, "_evolve", scipys_evolution):
        their_time, theirs = run()
    worse, better = np.mean(ours > 1.01 * theirs), np.mean(theirs > 1.01 * ours)
    check = worse <= better + 0.05, f"worse on {worse:.0%} of subsets and better on {better:.0%}"
    job, peer = "Sweeps of 6 stepped models", "SciPy's differential evolution"
    return figure(job, peer, our_time, their_time, target=1, check=check)


def figures():
    kinds = ("smooth", SMOOTH, 25), ("rugged or kinked", RUGGED, 10), ("stepped", STEPPED, 8)
    for kind, families, target in kinds:
        ours, grid, good = zip(*map(against_grid, families), strict=True)
        shares = np.mean(good, axis=1)
        words = f"at most 1% worse on {shares.mean():.1%} of subsets"
        words += f" (hardest kind: {shares.min():.0%})"
        yield figure(
            f"Adaptive search, {len(families)} kinds of {kind} model", "the grid search",
            sum(ours), sum(grid), unit="evaluations", target=target,
            check=(shares.mean() >= 0.95, words),
        )  # fmt: skip
    yield against_scipy()
