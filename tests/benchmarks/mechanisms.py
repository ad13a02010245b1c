"""The adaptive search beside the grid and a 20-start least squares, on mechanistic models.

A family takes a generator and a number of dimensions, and returns a function from parameters to
residuals. That function also takes many vectors at once, as columns, which makes the grid cheap.
The search under test sees only the mean squared residual. A parameter that is off is zero.
"""

import math
from itertools import combinations

import numpy as np
from benchmarks.measure import figure
from scipy.optimize import least_squares

from structural_fuzzing.core import book_points, enumerate_subsets, grid_evaluations


def solve(slopes, params, state, step, steps):
    """The logarithms of two populations by the midpoint rule, held between e^-6 and e^6."""
    if params.ndim == 1:  # Python's floats are ten times as quick as NumPy's
        params, exp, held = params.tolist(), math.exp, lambda x: -6 if x < -6 else min(x, 6)
    else:
        exp, held = np.exp, lambda x: x.clip(-6, 6)
    (u, v), path = state, []
    for _ in range(steps):
        du, dv = slopes(exp(u), exp(v), *params)
        du, dv = slopes(exp(held(u + step / 2 * du)), exp(held(v + step / 2 * dv)), *params)
        u, v = held(u + step * du), held(v + step * dv)
        path += [u, v]
    return np.exp(path).T


def observed(predict, truth, noise, rng):
    clean = predict(np.array(truth, dtype=float))
    seen = clean + rng.normal(0, noise, clean.shape)
    return lambda p: predict(p) - seen


def predator_prey(rng, n):
    def slopes(x, y, birth, eaten, death, fed, crowding=0, rivalry=0, arrivals=0):
        return birth - eaten * y - crowding * x + arrivals / x, fed * x - death - rivalry * y

    truth = [*(np.array([1, 0.5, 0.8, 0.3]) * rng.uniform(0.7, 1.4, 4)), *[0] * (n - 4)]
    return observed(lambda p: solve(slopes, p, (1.4, 0), 0.4, 25), truth, 0.04, rng)


def epidemic(rng, n):
    def slopes(s, i, contact, recovery, waning, imported, vaccination):
        force = contact * i + imported / 10
        return waning * (1 - s - i) / s - force - vaccination, force * s / i - recovery

    truth = [rng.uniform(1.2, 2.5), rng.uniform(0.3, 0.6), rng.uniform(0.05, 0.2), 0, 0]
    return observed(lambda p: solve(slopes, p, (0, -4), 0.5, 24), truth, 0.01, rng)


def oscillator(rng, n):
    t = np.linspace(0, 6, 60)

    def predict(p):
        height, damping, frequency, lift, drift = p[..., None]
        return (1 + height) * np.exp(-damping * t) * np.cos(frequency * t) + lift + drift * t

    truth = [*rng.uniform([0.5, 0.1, 1, 0.2], [3, 0.5, 5, 1]), 0]
    return observed(predict, truth, 0.05, rng)


def two_waves(rng, n):
    t = np.linspace(0, 4, 60)

    def predict(p):
        first, slow, second, fast, drift = p[..., None]
        return first * np.sin((0.5 + slow) * t) + second * np.cos((2 + fast) * t) + drift * t

    return observed(predict, rng.uniform([1, 0.3, 0.3, 1, 0], [3, 2, 1, 4, 0.2]), 0.05, rng)


def softmax_choices(rng, n):
    squares = rng.normal(size=(n, 8 * 3)) ** 2

    def predict(p):
        distances = np.sqrt(p.T @ squares).reshape(*p.shape[1:], 8, 3)
        odds = np.exp(distances.min(axis=-1, keepdims=True) - distances)
        return (odds / odds.sum(axis=-1, keepdims=True)).reshape(*p.shape[1:], -1)

    truth = 10 ** rng.uniform(-0.5, 1.5, n) * (rng.permutation(n) < 4)
    return observed(predict, truth, 0.05, rng)


def beyond_the_bounds(rng, n):
    columns = rng.normal(size=(n, 30)) + rng.normal(size=30)
    columns[0] /= 100
    truth = [rng.uniform(200, 500), rng.uniform(-3, -1), *10 ** rng.uniform(-3, 1, n - 2)]
    return observed(lambda p: p.T @ columns, truth, 0.3, rng)


def competition(rng, n):
    def slopes(x, y, growth, crowding, regrowth, rivalry, harvest):
        return growth * (1 - crowding * x) - harvest, regrowth * (1 - y / 3) - rivalry * x

    truth = [*rng.uniform([0.5, 0.1, 0.8, 0.1], [1.5, 0.4, 2, 0.5]), 0]
    return observed(lambda p: solve(slopes, p, (-2, -1.5), 0.4, 25), truth, 0.05, rng)


def resonance(rng, n):
    drive = np.linspace(0.2, 6, 60)

    def predict(p):
        force, natural, friction, floor, tilt = p[..., None]
        response = np.hypot(natural**2 - drive**2, (0.05 + friction) * drive)
        return (1 + force) / response + floor + tilt * drive

    return observed(predict, [*rng.uniform([1, 1.5, 0.1, 0.1], [4, 5, 0.5, 0.5]), 0], 0.05, rng)


# The search was tuned on the first six, with seeds 0 to 2, and never on the last two.
MODELS = [
    (predator_prey, 5), (epidemic, 5), (oscillator, 5), (two_waves, 5), (softmax_choices, 6),
    (beyond_the_bounds, 5), (competition, 5), (resonance, 5),
]  # fmt: skip


def subsets_of(n):
    return sorted(dims for size in range(1, 5) for dims in combinations(range(n), size))


def vectors(values, dims, n):
    params = np.zeros((n, *values.shape[1:]))
    params[list(dims)] = values
    return params


def by_grid(residuals, dims, n):
    points = book_points(np.tile([0.01, 100], (len(dims), 1)), 20, 5000, 42)
    return (residuals(vectors(points.T, dims, n)) ** 2).mean(axis=1).min()


def by_least_squares(residuals, dims, n):
    def misses(logs):
        return residuals(vectors(10**logs, dims, n))

    starts = np.random.default_rng(0).uniform(-2, 2, (20, len(dims)))
    fits = (least_squares(misses, x, bounds=(-2, 2), ftol=1e-4, max_nfev=40) for x in starts)
    return min((fit.fun**2).mean() for fit in fits)


def references(residuals, n):
    """For each subset, the better of the grid and least squares."""
    peers = by_grid, by_least_squares
    return np.array([min(peer(residuals, dims, n) for peer in peers) for dims in subsets_of(n)])


def searched(residuals, n):
    """Our loss for each subset, and our number of evaluations."""
    calls = 0

    def evaluate_fn(params):
        nonlocal calls
        calls += 1
        misses = residuals(params)
        return misses @ misses / len(misses), {}

    results = enumerate_subsets(list(map(str, range(n))), evaluate_fn, inactive_value=0)
    return np.array([result.mae for result in sorted(results, key=lambda r: r.dims)]), calls


def figures():
    good, ours, grid = [], 0, 0
    for family, n in MODELS:
        found = []
        for seed in (100, 101):
            residuals = family(np.random.default_rng(seed), n)
            losses, calls = searched(residuals, n)
            found.extend(losses <= 1.01 * references(residuals, n))
            ours, grid = ours + calls, grid + grid_evaluations(n, 4)
        good.append(found)
    share, least = np.concatenate(good).mean(), min(map(np.mean, good))
    words = f"within 1% of the better of the grid and least squares on {share:.1%} of subsets"
    words += f" (hardest kind: {least:.0%})"
    yield figure(
        f"Adaptive search, {len(MODELS)} kinds of mechanistic model", "the grid search", ours, grid,
        unit="evaluations", target=10, check=(share >= 0.95, words),
    )  # fmt: skip
