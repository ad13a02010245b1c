"""Every public call on a small input, ten times its rows, and sixteen times its subsets."""

import io
import subprocess
import sys
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from benchmarks.measure import rounded, timed
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeRegressor

import structural_fuzzing as sf

SIZES = {"small": (300, 5), "rows": (3000, 5), "subsets": (300, 9)}
MODELS = {
    "ridge": Ridge(),
    "logistic": LogisticRegression(),
    "tree": DecisionTreeRegressor(max_depth=3),
}
METHODS = [
    "subsets", "best_by_size", "pareto", "failures", "composition", "importance", "interactions",
    "equivalents", "inclusion", "recommended", "honest_loss", "stability", "shapley", "summary",
]  # fmt: skip
PLOTS = ["pareto", "importance", "interactions", "composition", "membership"]


def table(rows, width):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, width)) + 0.5 * rng.normal(size=(rows, 1))
    return X, X[:, :3] @ [1, 0.7, 0.3] + rng.normal(size=rows)


def drawn(study, kind):
    study.plot(kind).figure.savefig(io.BytesIO(), format="png")
    plt.close("all")


def estimator_calls(rows, width, folder):
    X, target = table(rows, width)
    for name, model in MODELS.items():
        y = target > 0 if name == "logistic" else target
        study = sf.fuzz(model, X, y, progress=False)
        yield f"fuzz, {name}", partial(sf.fuzz, model, X, y, progress=False)
        for method in METHODS:  # reassess() forgets what the earlier calls worked out
            yield f"{method}, {name}", getattr(study.reassess(), method)
        yield f"loss, {name}", partial(study.loss, ["x0"])
        yield f"compare, {name}", partial(study.reassess().compare, ["x0"], ["x1"])
    study.findings()
    for kind in [None, *PLOTS]:
        yield f"plot, {kind or 'overview'}", partial(drawn, study, kind)
    yield "to_html", partial(study.to_html, folder / "report.html")
    yield "to_latex", study.to_latex
    cached = partial(sf.fuzz, model, X, y, cache=folder / "cache.db", progress=False)
    yield "fuzz, tree, filling a cache", cached
    yield "fuzz, tree, from the cache", cached
    yield "read_cache", partial(sf.read_cache, folder / "cache.db")
    yield "SubsetSelector, ridge", partial(sf.SubsetSelector(Ridge()).fit_transform, X, y)


def function_calls(rows, width, folder):
    X, y = table(rows, width)
    names, params = [f"x{column}" for column in range(width)], np.ones(width)

    def model(params):
        error = float(np.mean((X @ (1 / params) - y) ** 2))
        return error, {"error": error}

    report = sf.run_campaign(names, model, width, verbose=False)
    yield "run_campaign", partial(sf.run_campaign, names, model, width, verbose=False)
    yield "report.summary", report.summary
    yield "report.study.summary", lambda: report.study.summary()
    yield "enumerate_subsets", partial(sf.enumerate_subsets, names, model, width)
    yield "optimize_subset", partial(sf.optimize_subset, names, names, model)
    yield "pareto_frontier", partial(sf.pareto_frontier, report.subset_results)
    yield "compositional_test", partial(sf.compositional_test, None, None, names, model)
    yield "compute_mri", partial(sf.compute_mri, params, model)
    yield (
        "find_adversarial_threshold",
        partial(sf.find_adversarial_threshold, params, 0, names, model),
    )
    for call in (sf.sensitivity_profile, sf.build_interaction_matrix):
        yield call.__name__, partial(call, params, names, model)
    for call in (sf.forward_selection, sf.backward_elimination):
        yield call.__name__, partial(call, names, model)


def held_out_calls(rows, width, folder):
    """Here cells, or repeats, take the place of subsets."""
    growth, rng = 1 << width - 5, np.random.default_rng(0)
    cells = list(product(range(3), map(str, range(3 * growth))))
    frame = pd.DataFrame(cells * (rows // len(cells)), columns=["dose", "site"])
    frame["y"] = frame["dose"] + rng.normal(size=len(frame))
    yield "held_out_study", lambda: sf.held_out_study(frame, ["dose", "site"], "y").summary()
    yield "HeldOutCombinations", lambda: list(sf.HeldOutCombinations(["dose", "site"]).split(frame))
    yield "damping_experiment", lambda: sf.damping_experiment(0.1, rows, 8 * growth).summary()


def import_time(statement):
    code = f"import time; t = time.perf_counter(); {statement}; print(time.perf_counter() - t)"
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(2))


def timings():
    plt.switch_backend("agg")
    imports = [f"from structural_fuzzing import {name}" for name in ("run_campaign", "fuzz")]
    for statement in ["import structural_fuzzing", *imports]:
        yield {"call": statement, "small": rounded(import_time(statement))}
    for calls in (estimator_calls, function_calls, held_out_calls):
        seconds = {}
        for size in ["small", *SIZES]:  # the first pass only loads modules and fonts
            with tempfile.TemporaryDirectory() as folder:
                for name, call in calls(*SIZES[size], Path(folder)):
                    seconds.setdefault(name, {"call": name})[size] = rounded(timed(call)[0])
        yield from seconds.values()
