"""Findings with made-up losses, for testing how figures and reports present them."""

from itertools import combinations

import numpy as np
import pandas as pd

from structural_fuzzing.report.findings import Findings
from structural_fuzzing.source import LossName

AWKWARD = ["a_b & <c> $5", "$x$", "_lead", "50%", "x^2\\y", "[a]", "*{#~}|--\"'"]


def example_findings(names=("age", "height", "weight"), *, null=0.5, costs=False, intervals=True):
    """Each dimension takes its own share off the loss, and each adds a little noise."""
    names, rng = tuple(names), np.random.default_rng(0)
    share = dict(zip(names, 0.6 ** np.arange(1, len(names) + 1), strict=True))

    def table(rows, **options):
        frame = pd.DataFrame(rows, **options)
        frame.attrs = {"loss": LossName("AUC", 1), "names": names, "note": "Φ, Δ and R² at 95%."}
        return frame

    def subset(dims):
        loss = 0.1 + 0.3 * np.exp(-2 * sum(map(share.get, dims))) + 2e-5 * len(dims)
        cost = {"cost": sum(1.5 + names.index(name) % 3 for name in dims)} if costs else {}
        return {"dims": dims, "n_dims": len(dims), "loss": loss if dims else null} | cost

    def interval(centre, radius):
        radius = radius if intervals else np.nan
        return {"low": centre - radius, "high": centre + radius}

    nested = [names[:size] for size in range(len(names) + 1)]
    drawn = [tuple(name for name in names if rng.random() < p) for p in rng.random(2000)]
    cloud = table([subset(dims) for dims in dict.fromkeys(nested + drawn)])
    cloud = cloud.sort_values("loss", ignore_index=True)
    least = cloud["loss"][0]
    close = cloud[cloud["loss"] < least + 0.015].assign(gap=lambda rows: rows["loss"] - least)
    close = close.assign(**interval(close["gap"], 0.02))
    front = table([subset(dims) for dims in nested[: cloud["n_dims"][0] + 1]])
    verdicts = ["needed", "replaceable", "undecided", "unneeded"]
    importance = [
        {"delta": share[name] / 10, **interval(share[name] / 10, 0.02 * share[name] + 0.003)}
        | {"alone": share[name] / 4, "shapley": share[name] / 6 if intervals else np.nan}
        | {"verdict": verdicts[min(i, 3)], "replaced_by": names[2:4] if i == 1 else ()}
        for i, name in enumerate(names)
    ]
    pairs = []
    for first, second in combinations(names, 2):
        phi = rng.normal() * (share[first] * share[second]) ** 0.2 / 20
        relation = "substitutes" if phi > 0 else "complements"
        relation = "additive" if abs(phi) < 0.001 else "undecided" if abs(phi) < 0.01 else relation
        pairs.append({"dims": (first, second), "phi": phi, **interval(phi, 0.01)})
        pairs[-1]["relation"] = relation
    path = table([{"added": dims[-1] if dims else None} | subset(dims) for dims in nested])
    path = path.assign(gain=-path["loss"].diff(), gap=0.01 * (path["n_dims"] == 2))
    return Findings(
        summary=f"The best subset has an AUC of {1 - least:.3f}.\nThe model needs {names[0]}.",
        front=front,
        best=cloud[:15],
        cloud=cloud.drop(columns="dims"),
        recommended=front["dims"][front["loss"] < least + 0.015].iloc[0],
        failures=table({"dims": [names[-1:]], "error": ["ValueError: <x> is 100% NaN"]}),
        equivalents=close[:15],
        equivalents_cloud=close.drop(columns="dims"),
        importance=table(importance, index=list(names)),
        interactions=table(pairs, columns=["dims", "phi", "low", "high", "relation"]),
        composition=path[["added", "dims", "loss", "gain", "gap"]],
        settings={"Model": "Ridge(alpha=1)", "Dimensions": ", ".join(names), "NumPy": "2.0"},
    )
