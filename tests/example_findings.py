"""Findings with made-up losses, for testing how figures and reports present them."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from structural_fuzzing.report.findings import Findings
from structural_fuzzing.source import LossName

AWKWARD = ["a_b & <c> $5", "$x$", "_lead", "50%", "x^2\\y", "[a]", "*{#~}|--\"'"]


AUC = LossName("AUC", 1)
VERDICTS = ["needed", "replaceable", "undecided", "harmful", "unneeded"]
IN_LOSS_UNITS = ["loss", "gap", "gain", "low", "high", "delta", "phi", "alone", "shapley"]
IN_LOSS_UNITS += ["shapley_low", "shapley_high"]


def in_units(findings, unit, loss):
    """The same findings with every loss multiplied by `unit`, under another name."""

    def converted(table):
        table = table.assign(
            **{name: table[name] * unit for name in IN_LOSS_UNITS if name in table}
        )
        table.attrs |= {"loss": loss, "margin": findings.margin * unit}
        return table

    tables = {k: converted(v) for k, v in vars(findings).items() if isinstance(v, pd.DataFrame)}
    return replace(findings, margin=findings.margin * unit, **tables)


def example_findings(names=("age", "height", "weight"), *, null=0.5, costs=False, intervals=True):
    """Each dimension takes its own share off the loss, and each adds a little noise."""
    names, rng = tuple(names), np.random.default_rng(0)
    share = dict(zip(names, 0.6 ** np.arange(1, len(names) + 1), strict=True))

    def table(rows, **options):
        frame = pd.DataFrame(rows, **options)
        frame.attrs = {"loss": AUC, "names": names, "note": "R² & λ at 95%."}
        frame.attrs |= {"margin": 0.005, "level": 0.95}
        return frame

    def subset(dims):
        loss = 0.1 + 0.3 * np.exp(-2 * sum(map(share.get, dims))) + 2e-5 * len(dims)
        cost = {"cost": sum(1.5 + names.index(name) % 3 for name in dims)} if costs else {}
        return {"dims": dims, "n_dims": len(dims), "loss": loss if dims else null} | cost

    def interval(centre, radius, prefix=""):
        radius = radius if intervals else np.nan
        return {f"{prefix}low": centre - radius, f"{prefix}high": centre + radius}

    def with_gaps(rows):
        gap = rows["loss"] - least
        return rows.assign(gap=gap, **interval(gap, 0.05 * np.sqrt(gap)))

    nested = [names[:size] for size in range(len(names) + 1)]
    drawn = [tuple(name for name in names if rng.random() < p) for p in rng.random(2000)]
    cloud = table([subset(dims) for dims in dict.fromkeys(nested + drawn)])
    cloud = cloud.sort_values("loss", ignore_index=True)
    least = cloud["loss"][0]
    close = with_gaps(cloud[cloud["loss"] < least + 0.015])
    front = with_gaps(table([subset(dims) for dims in nested[: cloud["n_dims"][0] + 1]]))
    chosen = front[front["loss"] < least + 0.015][:1]
    importance = []
    for place, name in enumerate(names):
        verdict = VERDICTS[min(place, 4)]
        delta = -0.01 if verdict == "harmful" else share[name] / 10
        importance.append(
            {"delta": delta, **interval(delta, 0.02 * share[name] + 0.003)}
            | {"p_value": min(1, 1e-4 * 20**place) if intervals else np.nan}
            | {"alone": share[name] / 4, "shapley": share[name] / 6}
            | interval(share[name] / 6, share[name] / 30, "shapley_")
            | {"verdict": verdict if intervals else None}
            | {"replaced_by": names[2:4] if verdict == "replaceable" else ()}
        )
    pairs = []
    for first, second in combinations(names, 2):
        phi = rng.normal() * (share[first] * share[second]) ** 0.2 / 20
        relation = "substitutes" if phi > 0 else "complements"
        relation = "additive" if abs(phi) < 0.001 else "undecided" if abs(phi) < 0.01 else relation
        pairs.append({"dims": (first, second), "phi": phi, **interval(phi, 0.01)})
        pairs[-1]["relation"] = relation if intervals else None
    path = table([{"added": dims[-1] if dims else None} | subset(dims) for dims in nested])
    path = path.assign(gain=-path["loss"].diff(), gap=0.01 * (path["n_dims"] == 2))
    return Findings(
        summary=f"The best subset has an AUC of {1 - least:.3f}.\nThe model needs {names[0]}.",
        front=front,
        best=cloud[:15],
        cloud=cloud.drop(columns="dims"),
        recommended=chosen["dims"].iloc[0],
        recommended_row=chosen,
        target="relapse",
        data=f"500 rows and {len(names)} columns",
        model="Ridge(alpha=1)",
        margin=0.005,
        n_subsets=len(cloud),
        n_equivalents=len(close),
        coefficients=table({"value": [1520.0, -0.00314]}, index=["(intercept)", names[0]]),
        stability=pd.Series(share),
        failures=table({"dims": [names[-1:]], "error": ["ValueError: <x> is 100% NaN"]}),
        equivalents=close[:15],
        equivalents_cloud=close.drop(columns="dims"),
        importance=table(importance, index=list(names)),
        interactions=table(pairs, columns=["dims", "phi", "low", "high", "relation"]),
        composition=path[["added", "dims", "loss", "gain", "gap"]],
        settings={"Model": "Ridge(alpha=1)", "Dimensions": ", ".join(names), "NumPy": "2.0"},
    )
