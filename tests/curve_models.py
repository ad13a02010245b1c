"""Models with optional terms, and a plain loop of fits to check `fuzz_terms` against."""

import warnings
from math import exp

import numpy as np
from scipy.integrate import odeint
from scipy.optimize import least_squares

from structural_fuzzing.functions.curves import Parameter


def rates(logs, t, growth, attack, death, gain, crowding, handling, rivalry):
    prey, predators = exp(logs[0]), exp(logs[1])
    caught = 1 / (1 + handling * prey)
    return (
        growth - crowding * prey - attack * caught * predators,
        gain * caught * prey - death - rivalry * predators,
    )


def lotka_volterra(t, prey, predators, **values):
    """The logarithms of both populations. `values` come in the order that `rates` takes them."""
    times, places = np.unique(np.append(0, t), return_inverse=True)
    path, info = odeint(
        rates, np.log([prey, predators]), times, tuple(values.values()), full_output=True
    )
    if info["message"] != "Integration successful.":
        raise FloatingPointError(info["message"])
    return path[places[1:]]


POPULATIONS = {
    "prey": Parameter(5, (0.5, 50)),
    "predators": Parameter(5, (0.5, 50)),
    "growth": Parameter(0.7, (0.1, 5)),
    "attack": Parameter(0.2, (0.01, 2)),
    "death": Parameter(0.7, (0.1, 5)),
    "gain": Parameter(0.2, (0.01, 2)),
    "crowding": Parameter(0.01, (0, 0.5), off=0),
    "handling": Parameter(0.01, (0, 0.5), off=0),
    "rivalry": Parameter(0.01, (0, 0.5), off=0),
}
TRUTH = {"prey": 10, "predators": 5, "growth": 1.1, "attack": 0.4, "death": 0.4, "gain": 0.1}


def populations(seed, rows=60, crowding=0.0):
    """Times, and log counts with a tenth of noise. The other optional terms are spurious."""
    t = np.linspace(0, 25, rows)
    exact = lotka_volterra(t, **TRUTH, crowding=crowding, handling=0, rivalry=0)
    return t, exact + np.random.default_rng(seed).normal(0, 0.1, exact.shape)


def one_compartment(X, ka, ke, volume, lag=0.0, baseline=0.0, dose_power=1.0):
    """The concentration after an oral dose. `X` holds the dose and the time."""
    dose, time = np.asarray(X).T
    since = np.maximum(time - lag, 0)
    shape = ka / (ka - ke) * (np.exp(-ke * since) - np.exp(-ka * since))
    return baseline + dose**dose_power / volume * shape


KINETICS = {
    "ka": Parameter(1.5, (0.01, 100)),
    "ke": Parameter(0.1, (0.001, 10)),
    "volume": Parameter(0.5, (0.01, 100)),
    "lag": Parameter(0.1, (0, 1), off=0),
    "baseline": Parameter(0.1, (-2, 2), off=0),
    "dose_power": Parameter(0.9, (-2, 3), off=1),
}


def starts_for(free, count, rng):
    """The user's start, then random ones: by factors for a positive parameter, else by steps."""
    low, high = np.array([one.bounds for one in free]).T
    yield np.array([one.start for one in free], dtype=float)
    for _ in range(count - 1):
        share = rng.random(len(free))
        by_factors = low * (high / np.where(low > 0, low, 1)) ** share
        yield np.where(low > 0, by_factors, low + share * (high - low))


def loop_of_fits(predict, X, y, parameters, on, train, count, seed=0):
    """SciPy's least squares from each start in turn: the values and the training error of each."""
    free = {name: one for name, one in parameters.items() if one.off is None or name in on}
    bounds = np.array([one.bounds for one in free.values()]).T

    def named(point):
        return {name: one.off for name, one in parameters.items()} | dict(
            zip(free, point, strict=True)
        )

    def residuals(point):
        try:
            return np.ravel(predict(X[train], **named(point)) - y[train])
        except ArithmeticError:
            return np.full(y[train].size, np.inf)

    for start in starts_for(free.values(), count, np.random.default_rng(seed)):
        with warnings.catch_warnings(action="ignore"):
            try:
                fit = least_squares(residuals, start, bounds=bounds)
            except ValueError:
                yield named(start), np.inf
                continue
        yield named(fit.x), np.mean(fit.fun**2)
