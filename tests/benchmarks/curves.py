"""`fuzz_terms` beside a loop of multi-start fits, and on data whose true terms are known.

`figures` is the timed job. The simulations take about 20 minutes: run them from `tests/` as
`python -m benchmarks.curves`.
"""

import time
from dataclasses import replace

import numpy as np
import pandas as pd
from benchmarks.measure import close, figure
from curve_models import (
    KINETICS,
    POPULATIONS,
    loop_of_fits,
    lotka_volterra,
    one_compartment,
    populations,
)

import structural_fuzzing as sf


class Loop:
    """A loop of multi-start fits over a study's subsets and folds, each with its own starts."""

    def __init__(self, predict, X, y, parameters, study):
        self.predict, self.X, self.y = predict, X, y
        self.splits, self.subsets = study.splits, list(study.subsets()["dims"])
        self.fits = {
            (place, fold): loop_of_fits(predict, X, y, parameters, on, train, 1000, [place, fold])
            for place, on in enumerate(self.subsets)
            for fold, (train, _) in enumerate(self.splits)
        }
        self.best = dict.fromkeys(self.fits, (None, np.inf))

    def one_more_start(self):
        """Each subset's cross-validated loss after one more start for every fit."""
        losses = np.zeros(len(self.subsets))
        for (place, fold), fits in self.fits.items():
            self.best[place, fold] = min(next(fits), self.best[place, fold], key=lambda fit: fit[1])
            test = self.splits[fold][1]
            errors = self.predict(self.X[test], **self.best[place, fold][0]) - self.y[test]
            losses[place] += np.mean(errors**2) / len(self.splits)
        return losses


def race(job, starts, predict, X, y, parameters, **options):
    """Against a loop of so many starts, and one that hindsight stops as soon as it matches us."""
    began = time.process_time()
    study = sf.fuzz_terms(predict, X, y, parameters, progress=False, **options)
    ours = time.process_time() - began
    losses, loop = study.subsets()["loss"].to_numpy(), Loop(predict, X, y, parameters, study)
    began, matched = time.process_time(), False
    for count in range(1, starts + 1):
        found = loop.one_more_start()
        theirs, check = time.process_time() - began, close(losses, found, 0.01)
        if check[0] and not matched:
            matched = True
            peer = f"a loop with the fewest starts that suffice, known in hindsight: {count}"
            yield figure(job, peer, ours, theirs, check=check)
    peer = f"a loop of {starts} least-squares starts for each fit"
    yield figure(job, peer, ours, theirs, target=2, check=check)


def figures():
    drug = sf.datasets.load_theophylline()
    X, y = drug[["Dose", "Time"]].to_numpy(), drug["conc"].to_numpy()
    job = "Theophylline with three optional terms, 5 folds"
    yield from race(job, 20, one_compartment, X, y, KINETICS, groups=drug["Subject"])

    t, y = populations(seed=0)
    unknown = {name: replace(one, start=1) for name, one in POPULATIONS.items() if one.off is None}
    split = [(np.flatnonzero(np.arange(60) % 5 != 2), np.arange(2, 60, 5))]
    job = "Lotka–Volterra with three optional terms, one split"
    yield from race(job, 10, lotka_volterra, t, y, POPULATIONS | unknown, cv=split)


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


if __name__ == "__main__":
    for name, studies in {
        "plain Lotka–Volterra": (predators_and_prey(seed, 0) for seed in range(50)),
        "crowded prey": (predators_and_prey(seed, 0.02) for seed in range(50, 100)),
    }.items():
        table = pd.DataFrame(studies)
        print(f"{name}, of {len(table)} studies: {table.sum().to_dict()}", flush=True)
