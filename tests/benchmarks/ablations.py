"""How often a study of noisy runs is wrong, and how often it finds what is there.

`figures()` returns the rows that the calibration guide shows. Run as a module, it prints them.
"""

from itertools import product

import numpy as np
import pandas as pd
from scipy.stats import ttest_rel

import structural_fuzzing as sf

NAMES = ["strong", "subtle", "placebo 1", "placebo 2", "placebo 3", "placebo 4"]
PLACEBOS = NAMES[2:]
SWITCHES = pd.DataFrame(product([True, False], repeat=len(NAMES)), columns=NAMES)
DEVIATION = 0.002  # of an accuracy near 0.95, where a margin of 2% would hide everything
SUBTLE = 3  # the effect of "subtle", in standard deviations of the two runs that it compares

# Each configuration's standard deviation, up to a factor. Rows 0, 8 and 16 are the full recipe,
# the recipe without the first placebo, and the recipe without "subtle".
SPREADS = {
    "equal": lambda rng: np.ones(len(SWITCHES)),
    "unequal": lambda rng: 2 ** rng.uniform(-1, 1, len(SWITCHES)),  # over a fourfold range
    "doubled without a placebo": lambda rng: np.where(SWITCHES["placebo 1"], 1.0, 2.0),
    "one tripled": lambda rng: np.where(SWITCHES.index == 8, 3.0, 1.0),
}


def simulated_runs(rng, seeds, spreads):
    """Every combination, with an additive truth and a luck of each seed that all runs share."""
    deviations = SPREADS[spreads](rng)
    deviations *= DEVIATION / np.sqrt(np.mean(deviations[[0, 16]] ** 2))
    truth = 0.75 + 0.2 * SWITCHES["strong"] + SUBTLE * DEVIATION * SWITCHES["subtle"]
    runs = SWITCHES.assign(truth=truth, deviation=deviations)
    runs = runs.merge(pd.DataFrame({"seed": range(seeds)}), how="cross")
    luck = rng.normal(0, DEVIATION, seeds)[runs["seed"]]
    return runs.assign(accuracy=rng.normal(runs["truth"] + luck, runs["deviation"]))


def one_study(seed, seeds, spreads, design="full"):
    """What one simulated study got right and wrong."""
    runs = simulated_runs(np.random.default_rng([seed, seeds]), seeds, spreads)
    if design == "leave_one_out":
        runs = runs[runs[NAMES].sum(axis=1) >= len(NAMES) - 1]
    study = sf.from_results(runs, NAMES, "accuracy", higher_is_better=True, repeat="seed")
    verdicts, chosen = study.importance()["verdict"], study.recommended()
    false_verdict = (
        verdicts[PLACEBOS].isin(["needed", "harmful", "replaceable"]).any()
        or verdicts[["strong", "subtle"]].isin(["unneeded", "harmful", "replaceable"]).any()
    )
    false_pair = study.interactions()["relation"].isin(["substitutes", "complements"]).any()
    truth = 0.75 + 0.2 * ("strong" in chosen) + SUBTLE * DEVIATION * ("subtle" in chosen)
    best_truth = runs.groupby(NAMES)[["accuracy", "truth"]].mean().nlargest(1, "accuracy")
    honest, honest_best = study.honest_loss(), study.honest_loss("best")
    others = runs[runs[["strong", *PLACEBOS]].all(axis=1)]
    paired = ttest_rel(*(group["accuracy"] for _, group in others.groupby("subtle")))
    return {
        "any false claim": false_verdict or false_pair,
        "false verdict": false_verdict,
        "false pair": false_pair,
        "false average effect": (study.effects()["p_value"][2:] < 0.05).any(),
        "found": verdicts["subtle"] == "needed",
        "found by a paired t test": paired.pvalue < 0.05 / len(NAMES),
        "recommends a placebo": bool(set(chosen) & set(PLACEBOS)),
        "honest loss covers": honest.low <= -truth <= honest.high,
        "winner's luck, in deviations": best_truth.eval("accuracy - truth").item() / DEVIATION,
        "luck left": (honest_best.score - best_truth["truth"].item()) / DEVIATION,
    }


def rates(studies, seeds, spreads, design="full"):
    """The means of `one_study` over so many simulations."""
    results = pd.DataFrame(one_study(seed, seeds, spreads, design) for seed in range(studies))
    return results.astype(float).mean().round(3).to_dict()


def figures(studies=200):
    """A row for each design, kind of spreads and number of seeds.

    Leaving one out always recommends a placebo, since no run lacks more than one of the four.
    """
    cases = [
        *product(["full"], SPREADS, [3, 5, 10]),
        *product(["leave_one_out"], ["equal", "unequal"], [3, 5, 10]),
    ]
    return [
        {"design": design, "spreads": spreads, "seeds": seeds, "studies": studies}
        | rates(studies, seeds, spreads, design)
        for design, spreads, seeds in cases
    ]


if __name__ == "__main__":
    print(pd.DataFrame(figures()).to_string())
