"""`fuzz_terms` beside a loop of multi-start fits, and on data whose true terms are known.

`figures` is the timed job. The simulations take some minutes: run them from `tests/` as
`python -m benchmarks.curves`.
"""

import time
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
from benchmarks.measure import figure
from curve_models import POPULATIONS, loop_of_fits, lotka_volterra, populations

import structural_fuzzing as sf

TERMS = [name for name, parameter in POPULATIONS.items() if parameter.off is not None]


def loop_losses(t, y, parameters, subsets, splits, count):
    """Each subset's cross-validated loss when every fit is the best of `count` starts."""
    losses = np.zeros(len(subsets))
    for place, on in enumerate(subsets):
        for train, test in splits:
            fits = loop_of_fits(lotka_volterra, t, y, parameters, on, train, count)
            values, _ = min(fits, key=lambda fit: fit[1])
            losses[place] += np.mean((lotka_volterra(t[test], **values) - y[test]) ** 2)
    return losses / len(splits)


def figures():
    """The loop gets the fewest starts with which it reaches our losses, which we find first."""
    t, y = populations(seed=0, rows=40)
    unknown = [name for name in POPULATIONS if name not in TERMS]
    parameters = POPULATIONS | {name: replace(POPULATIONS[name], start=1) for name in unknown}
    began = time.process_time()
    study = sf.fuzz_terms(lotka_volterra, t, y, parameters, cv=2, progress=False)
    ours = time.process_time() - began

    subsets = [on for size in range(len(TERMS) + 1) for on in combinations(TERMS, size)]
    losses = np.array([study.loss(on) for on in subsets])
    count = max(starts_needed(t, y, parameters, on, study) for on in subsets)
    began = time.process_time()
    theirs = loop_losses(t, y, parameters, subsets, study.splits, count)
    seconds = time.process_time() - began
    gap = np.abs(losses / theirs - 1).max()
    job = "Lotka–Volterra with three optional terms, 8 subsets on 2 folds"
    peer = f"a loop of {count} least-squares starts for each fit"
    yield figure(job, peer, ours, seconds, target=2, check=(gap < 0.01, f"losses within {gap:.0e}"))


def starts_needed(t, y, parameters, on, study, most=40):
    """How many starts the loop takes to come within 1% of our training error in every fold."""
    source, needed = study.landscape.source, []
    for fold, (train, _) in enumerate(study.splits):
        predicted = source.predictor(study.landscape.mask(on), fold)(source.X[train])
        ours = np.mean((predicted - y[train]) ** 2)
        fits = loop_of_fits(lotka_volterra, t, y, parameters, on, train, most)
        needed.append(next((n for n, fit in enumerate(fits, 1) if fit[1] < 1.01 * ours), most))
    return max(needed)


def outcome(study, true_terms):
    """Whether a study picked the true terms, and what its verdicts claimed."""
    verdicts = study.importance()["verdict"]
    needed = set(verdicts.index[verdicts == "needed"])
    return {
        "picks the true terms": set(study.recommended()) == set(true_terms),
        "calls a spurious term needed": bool(needed - set(true_terms)),
        "calls every true term needed": needed >= set(true_terms),
    }


def predators_and_prey(seed, crowding):
    t, y = populations(seed, crowding=crowding)
    study = sf.fuzz_terms(lotka_volterra, t, y, POPULATIONS, random_state=seed, progress=False)
    return outcome(study, ["crowding"] if crowding else [])


def decay(t, size, rate, floor, drift, stretch):
    return size * np.exp(-((rate * t) ** stretch)) + floor + drift * t


DECAY = {
    "size": sf.Parameter(1, (0.01, 100)),
    "rate": sf.Parameter(1, (0.01, 100)),
    "floor": sf.Parameter(0.5, (-10, 10), off=0),
    "drift": sf.Parameter(0.1, (-1, 1), off=0),
    "stretch": sf.Parameter(0.9, (0.3, 3), off=1),
}


def decay_to_a_floor(seed):
    t = np.linspace(0, 10, 100)
    y = decay(t, 10, 0.8, 2, 0, 1) + np.random.default_rng(seed).normal(0, 0.2, len(t))
    return outcome(sf.fuzz_terms(decay, t, y, DECAY, random_state=seed, progress=False), ["floor"])


if __name__ == "__main__":
    for name, studies in {
        "plain Lotka–Volterra": (predators_and_prey(seed, 0) for seed in range(10)),
        "crowded prey": (predators_and_prey(seed, 0.02) for seed in range(10, 20)),
        "decay to a floor": (decay_to_a_floor(seed) for seed in range(60)),
    }.items():
        table = pd.DataFrame(studies)
        print(f"{name}, of {len(table)} studies: {table.sum().to_dict()}", flush=True)
