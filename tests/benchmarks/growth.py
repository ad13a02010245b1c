"""Each door and each method of `Study` on large inputs: how long it is silent, and its memory.

The usual study has 1,000 rows. Each case runs in a process of its own, under a cap on memory.
To see every call's time, run `python -m benchmarks.growth [words in cases' names]` in `tests/`.
"""

import inspect
import multiprocessing
import pkgutil
import resource
import signal
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr
from functools import partial
from io import StringIO
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import matplotlib
import numpy as np
import pandas as pd
from benchmarks.measure import figure, peak_megabytes
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import LeaveOneOut
from sklearn.tree import DecisionTreeRegressor

import structural_fuzzing as sf

MEMORY_CAP = 4 * 2**30  # bytes of address space
TIME_CAP = 120  # seconds for a case
SILENCE_LIMIT = 5.0  # seconds


class Enough(BaseException):
    """Stops a call."""


def enough(*_):
    raise Enough


class Call(NamedTuple):
    name: str
    seconds: float
    silence: float
    ending: str


class Watch(StringIO):
    """Stands in for standard error, and times calls and the gaps between their signs of life.

    The clock is the processor's. An optional call may refuse its input, and it is stopped once
    it has had time enough to break the limit on silence.
    """

    def __init__(self):
        super().__init__()
        self.calls = []
        self.moments = []

    def write(self, text):
        if text.strip():
            self.moments.append(time.process_time())
        return len(text)

    def __call__(self, name, call, optional=False):
        result, ending = None, ""
        self.moments = [time.process_time()]
        signal.signal(signal.SIGPROF, enough)
        signal.setitimer(signal.ITIMER_PROF, SILENCE_LIMIT + 1 if optional else 0)
        try:
            with redirect_stderr(self):
                result = call()
        except Enough:
            ending = "stopped"
        except ValueError as error:
            if not optional:
                raise
            ending = f"refused: {error}"
        signal.setitimer(signal.ITIMER_PROF, 0)
        gaps = np.diff([*self.moments, time.process_time()])
        self.calls.append(Call(name, gaps.sum(), gaps.max(), ending))
        if __name__ == "__main__":
            print(f"    {name:18}{gaps.sum():6.1f} s, silent {gaps.max():.1f} s {ending[:70]}")
        return result


def every_method(watch, study):
    """The summary comes first, as it does for a user, and pays for what the others share."""
    methods = [name for name, _ in inspect.getmembers(sf.Study, inspect.isfunction)]
    with TemporaryDirectory() as folder:
        arguments = {
            "loss": [study.names[:2]],
            "compare": [study.names[:1], study.names[:2]],
            "to_html": [Path(folder) / "report.html"],
        }
        for name in dict.fromkeys(["summary", *(name for name in methods if name[0] != "_")]):
            call = partial(getattr(study, name), *arguments.get(name, []))
            watch(f"{name}()", call, optional=name not in ("summary", "to_html"))


def table(rows, columns):
    """Four columns matter, and all are a little correlated."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1)) / 2
    slopes = [2, -1, 1, 0.5][:columns]
    y = X[:, : len(slopes)] @ slopes + 2 * rng.normal(size=rows)
    return pd.DataFrame(X).add_prefix("x"), y


def fuzzed(model, rows, columns, watch):
    every_method(watch, watch("fuzz", lambda: sf.fuzz(model, *table(rows, columns))))


def selected(rows, columns, watch):
    X, y = table(rows, columns)
    selector = sf.SubsetSelector(Ridge(), progress=True)
    watch("fit", lambda: selector.fit(X, y))
    watch("transform", lambda: selector.transform(X))


def many_equivalents(watch):
    study = watch("fuzz", lambda: sf.fuzz(Ridge(), *table(300, 24)))
    watch("summary()", study.summary)
    watch("equivalents()", study.equivalents, optional=True)


def one_row_left_out(watch):
    X, y = table(20_000, 3)
    watch("fuzz", lambda: sf.fuzz(Ridge(), X, y, cv=LeaveOneOut()), optional=True)


def honest_after_search(watch):
    X, y = table(100_000, 8)
    study = watch("fuzz", lambda: sf.fuzz(LogisticRegression(), X, y > 0))
    watch("honest_loss()", study.honest_loss)


def curve(X, height, rate, slope, floor):
    return height * np.exp(-rate * X["x0"] ** 2) + slope * X["x1"] + floor


def terms(rows, columns, watch):
    X, noise = table(rows, columns)
    y = curve(X, 20, 0.5, 0, 3) + noise / 4
    optional = sf.Parameter(1, (-10, 10), off=0)
    core = {"height": sf.Parameter(10, (1, 100)), "rate": sf.Parameter(1, (0.1, 10))}
    parameters = core | {"slope": optional, "floor": optional}
    every_method(watch, watch("fuzz_terms", lambda: sf.fuzz_terms(curve, X, y, parameters)))


def noisy_run(on, seed):
    return 2 * on["c0"] + on["c1"] + hash((seed, *on.values())) % 1009 / 300


def ablated(count, design, watch):
    names = [f"c{place}" for place in range(count)]
    ablate = partial(sf.ablate, noisy_run, names, higher_is_better=True, design=design)
    every_method(watch, watch("ablate", ablate))


def tabled(watch):
    names = [f"c{place}" for place in range(6)]
    runs = pd.DataFrame(product(*[[0, 1]] * 6, range(160)), columns=[*names, "seed"])
    extra, noise = table(len(runs), 1000)
    runs = pd.concat([runs, extra], axis=1).assign(score=runs["c0"] + noise)
    options = {"higher_is_better": True, "repeat": "seed"}
    study = watch("from_results", lambda: sf.from_results(runs, names, "score", **options))
    every_method(watch, study)


def bowl(params):
    gaps = np.where(params < 1e5, np.log(params), 0) - 1 / np.arange(1, len(params) + 1)
    return float(gaps @ gaps), {}


def campaigned(count, watch):
    names = [f"p{place}" for place in range(count)]
    for door in (sf.enumerate_subsets, sf.run_campaign):
        report = watch(door.__name__, partial(door, names, bowl), optional=count > 100)
    if report:
        every_method(watch, report.study)


def held_out(levels, repeats, models, watch):
    cells = pd.DataFrame(product(range(levels), range(levels), range(repeats))).iloc[:, :2]
    extra, noise = table(len(cells), 1000)
    frame = extra.assign(u=cells[0], v=cells[1], y=cells[0] + cells[1] + noise)
    study = watch("held_out_study", lambda: sf.held_out_study(frame, ["u", "v"], "y", None, models))
    watch("summary()", study.summary)


TREE = DecisionTreeRegressor(max_depth=3)
CASES = {
    "fuzz, ridge, 10,000 rows": partial(fuzzed, Ridge(), 10_000, 12),
    "fuzz, ridge, 1,000 columns": partial(fuzzed, Ridge(), 1000, 1000),
    "fuzz, a tree, 10,000 rows": partial(fuzzed, TREE, 10_000, 4),
    "fuzz, ridge, every subset of 24 columns": many_equivalents,
    "fuzz, leave-one-out on 20,000 rows": one_row_left_out,
    "fuzz, logistic, 100,000 rows": honest_after_search,
    "SubsetSelector, 10,000 rows": partial(selected, 10_000, 12),
    "SubsetSelector, 1,000 columns": partial(selected, 1000, 1000),
    "fuzz_terms, 10,000 rows": partial(terms, 10_000, 2),
    "fuzz_terms, 1,000 columns": partial(terms, 200, 1000),
    "ablate, 5,120 runs": partial(ablated, 10, "full"),
    "ablate, 1,000 components": partial(ablated, 1000, "leave_one_out"),
    "from_results, 10,240 rows and 1,000 columns": tabled,
    "run_campaign, 7 dimensions": partial(campaigned, 7),
    "run_campaign, 1,000 dimensions": partial(campaigned, 1000),
    "held_out_study, 10,000 rows and 1,000 columns": partial(held_out, 5, 400, None),
    "held_out_study, 40 by 40 cells, a tree": partial(held_out, 40, 1, {"tree": TREE}),
}


def measure(case):
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (TIME_CAP, TIME_CAP))
    warnings.simplefilter("ignore")
    watch = Watch()
    CASES[case](watch)
    return watch.calls, peak_megabytes()


def measured(case):
    """The calls of a case and its peak memory. It is forked, so that no import is timed."""
    matplotlib.use("agg")
    for name in [*sf.__all__, "report.html", "report.latex"]:
        pkgutil.resolve_name(f"structural_fuzzing.{name}")
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("fork")) as pool:
        return pool.submit(measure, case).result()


def figures():
    for case in CASES:
        calls, megabytes = measured(case)
        slowest = max(calls, key=lambda call: call.seconds)
        words = f"slowest call {slowest.name}, {slowest.seconds:.1f} s; peak {megabytes:,.0f} MB"
        for ending in ("refused", "stopped"):
            if names := [call.name for call in calls if call.ending.startswith(ending)]:
                words += f"; {ending}: {', '.join(names)}"
        check = (megabytes < MEMORY_CAP / 1e6, words)
        silence = max(call.silence for call in calls)
        yield figure(
            f"Longest silence: {case}", "a limit", silence, SILENCE_LIMIT, target=1, check=check
        )
        if CASES[case] is honest_after_search:
            search, honest = (call.seconds for call in calls)
            job = "honest_loss() of a logistic model, 100,000 rows"
            yield figure(job, "its search", honest, search, target=1, check=check)


if __name__ == "__main__":
    for case in [case for word in sys.argv[1:] or [""] for case in CASES if word in case]:
        print(case, flush=True)
        calls, megabytes = measured(case)
        print(f"    in all {sum(call.seconds for call in calls):.1f} s and {megabytes:,.0f} MB")
