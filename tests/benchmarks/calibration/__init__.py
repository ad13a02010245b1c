"""How often a study's claims are wrong, and how often it misses the truth."""

import warnings

import pandas as pd
from joblib import Parallel, delayed

FIRST_SEED = 1000  # the tests use the seeds below this


def _quietly(simulation, seed, options):
    with warnings.catch_warnings(action="ignore"):
        return simulation(seed, **options)


def repeated(simulation, runs, first=FIRST_SEED, **options):
    """A row with a simulation's results for each of so many seeds."""
    calls = (delayed(_quietly)(simulation, seed, options) for seed in range(first, first + runs))
    return pd.DataFrame(Parallel()(calls))
