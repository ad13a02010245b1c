"""How often the intervals of `held_out_study` hold the truth, and how often they decide.

Run it from `tests/` as `python -m benchmarks.held_out`.
"""

from itertools import product

import numpy as np
import pandas as pd

import structural_fuzzing as sf


def experiment(rng, side=4, rows=4, bend=0.0, uneven=False, blocks=False):
    """A square of numeric factors with noise 1. `bend` is the size of the product term."""
    levels = np.linspace(-1, 1, side)
    frame = pd.DataFrame(product(levels, levels, range(rows)), columns=["a", "b", "day"])
    frame["truth"] = frame["a"] + 2 * frame["b"] + bend * frame["a"] * frame["b"]
    if blocks:
        frame["truth"] += rng.normal(0, 5, rows)[frame["day"]]
        frame = frame.drop(rng.choice(len(frame), side, replace=False))
    spread = np.exp(frame["a"]) if uneven else 1
    return frame.assign(y=frame["truth"] + spread * rng.normal(size=len(frame)))


def outcomes(seed, corners=False, **settings):
    """Whether each interval of one study holds the truth, and whether the right model wins."""
    frame = experiment(np.random.default_rng(seed), **settings)
    held_out = [(1, 1), (1, -1)] if corners else None
    blocks = "day" if settings.get("blocks") else None
    study = sf.held_out_study(frame, ["a", "b"], "y", held_out, blocks=blocks)
    cells = study.predictions().query("split == 'held_out'")
    truth = frame.groupby(["a", "b"])["truth"].mean()[cells.index]
    gaps = pd.Series(np.abs(cells["predicted"].to_numpy() - truth.to_numpy()))
    errors = gaps.groupby(cells["model"].to_numpy()).mean().to_numpy()
    verdicts, pair = study.verdicts(), study.differences().iloc[0]
    covered = (verdicts["low"] <= errors) & (errors <= verdicts["high"])
    return {
        "additive covered": covered[0],
        "interaction covered": covered[1],
        "difference covered": pair["low"] - 1e-9 <= errors[1] - errors[0] <= pair["high"] + 1e-9,
        "interaction wins": pair["better"] == "interaction",
    }


def shares(n_studies, **settings):
    return pd.DataFrame([outcomes(seed, **settings) for seed in range(n_studies)]).mean()


SCENARIOS = {
    "additive truth": {},
    "a product the size of the noise": {"bend": 1},
    "a strong product": {"bend": 3},
    "two rows in each of 100 cells": {"side": 10, "rows": 2},
    "200 rows a cell": {"rows": 200, "bend": 0.3},
    "uneven noise": {"uneven": True, "bend": 3},
    "uneven noise, two noisy cells held out": {"uneven": True, "corners": True, "bend": 3},
    "blocks, with gaps": {"blocks": True, "bend": 3},
}

if __name__ == "__main__":
    table = {name: shares(300, **settings) for name, settings in SCENARIOS.items()}
    print(pd.DataFrame(table).T.round(3).to_string())
