"""A cache loses no finished work, never gives a stale value, and never harms a file."""

import functools
import importlib
import multiprocessing
import os
import resource
import signal
import sqlite3
import time
from collections import deque
from contextlib import closing, contextmanager

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import structural_fuzzing as sf
from structural_fuzzing import store
from structural_fuzzing.functions.sources import AdaptiveSource
from structural_fuzzing.landscape.fingerprint import fingerprint
from structural_fuzzing.refit.kernels.logistic import LogisticKernel
from structural_fuzzing.refit.source import RefitSource
from structural_fuzzing.store import CacheError

RNG = np.random.default_rng(3)
X = RNG.normal(size=(40, 6))
Y = X[:, 0] + X[:, 1] / 2 + RNG.normal(size=40) / 2
FRAME = pd.DataFrame(X[:, :2], columns=["a", "b"])
FORK = multiprocessing.get_context("fork")  # a child starts with the imports done

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


class Lean(RegressorMixin, BaseEstimator):
    """Ridge regression with no checks and no kernel, so that many runs cost little."""

    def __init__(self, alpha=1.0):
        self.alpha = alpha

    def fit(self, X, y, sample_weight=1):
        X = np.asarray(X)
        weighted = X.T * sample_weight
        self.slopes_ = np.linalg.solve(weighted @ X + self.alpha * np.eye(X.shape[1]), weighted @ y)
        return self

    def predict(self, X):
        return np.asarray(X) @ self.slopes_


def study_table(cache=None, **changes):
    arguments = {"estimator": Lean(), "X": X, "y": Y, "cv": 2, "progress": False} | changes
    study = sf.fuzz(cache=cache, **arguments)
    return study.subsets().to_csv() + study.importance().to_csv()


def bowl(params, centre=(0.5, -1, 2, 0.1)):
    gaps = np.where(params < 1e5, np.log(params), 0) - centre
    return float(gaps @ gaps), {"first": float(gaps[0]), "undefined": np.nan}


def book_table(cache=None, evaluate_fn=bowl, **options):
    results = sf.enumerate_subsets(list("abcd"), evaluate_fn, cache=cache, **options)
    return repr([(r.dims, r.mae, r.errors, r.param_values.tolist()) for r in results])


def budgeted_table(cache=None):
    return study_table(cache, budget=24)


DOORS = pytest.mark.parametrize(("run", "count"), [(study_table, 64), (book_table, 15)])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "study #1?.sqlite"


class Computed(list):
    before = staticmethod(lambda: None)


@pytest.fixture
def computed(monkeypatch):
    """The masks that either door computes. Its `before` is called ahead of each."""
    masks = Computed()
    for source in (RefitSource, AdaptiveSource):

        def compute(self, mask, start, original=source.compute):
            masks.before()
            masks.append(mask)
            return original(self, mask, start)

        monkeypatch.setattr(source, "compute", compute)
    return masks


def press_ctrl_c():
    """Call Python's own handler, since a job in the background ignores the signal itself."""
    signal.default_int_handler(signal.SIGINT, None)


@pytest.mark.parametrize(
    ("run", "first", "rest"),
    [(study_table, 20, 44), (book_table, 6, 9), (budgeted_table, 12, None)],
)
def test_after_ctrl_c_only_the_rest_is_computed(run, first, rest, path, computed):
    expected, everything = run(), sorted(computed)
    computed.clear()
    computed.before = lambda: len(computed) == first and press_ctrl_c()
    with pytest.raises(KeyboardInterrupt):
        run(path)
    assert len(sf.read_cache(path)) == first
    del computed.before
    assert run(path) == run(path) == expected
    assert sorted(computed) == everything and rest in (None, len(everything) - first)


@DOORS
def test_ten_kills_at_random_moments_for_each_door(run, count, tmp_path, computed):
    expected, rng, sizes = run(), np.random.default_rng(count), set()
    for trial in range(10):
        path, finished = tmp_path / str(trial), FORK.RawValue("i", -1)
        target = (
            rng.integers(count - 1) if trial else -1
        )  # the first kill meets the file's creation

        def announce(finished=finished):
            finished.value += 1
            if finished.value == count - 1:
                signal.pause()  # never finish before the kill

        computed.before = announce
        child = FORK.Process(target=run, args=(path,))
        child.start()
        while child.is_alive() and not (path.exists() and finished.value >= target):
            time.sleep(0.0005)
        time.sleep(rng.uniform(0, 0.003))
        child.kill()
        child.join()
        assert child.exitcode == -signal.SIGKILL

        del computed.before
        computed.clear()
        kept = len(sf.read_cache(path))
        assert kept >= finished.value
        assert run(path) == expected and len(computed) == count - kept
        sizes.add(kept)
    assert len(sizes) > 3


@DOORS
def test_reading_while_two_runs_share_a_file(run, count, path):
    children = [FORK.Process(target=run, args=(path,)) for _ in range(2)]
    children.append(FORK.Process(target=study_table, args=(path,), kwargs={"y": -Y, "cv": 3}))
    for child in children:
        child.start()
    seen = [0]
    while any(child.is_alive() for child in children):
        time.sleep(0.02)
        seen.append(len(sf.read_cache(path)) if path.exists() else 0)
    assert [child.exitcode for child in children] == [0, 0, 0] and seen == sorted(seen)
    whole = path.read_bytes()
    assert run(path) == run() and study_table(path, y=-Y, cv=3) == study_table(y=-Y, cv=3)
    assert path.read_bytes() == whole


def test_partial_results_are_those_of_the_finished_study(path, computed):
    partial = []
    computed.before = lambda: len(computed) == 10 and partial.append(sf.read_cache(path))
    study = sf.fuzz(Lean(), X, Y, cv=2, cache=path, progress=False)
    [table] = partial
    assert len(table) == 10 and list(table["loss"]) == sorted(map(study.loss, table["dims"]))
    assert set(table["loss_name"]) == {"mean squared error"}


def test_a_kernels_study_resumes(path, monkeypatch):
    options = {"estimator": LogisticRegression(), "y": Y > 0}
    expected, losses = study_table(**options), LogisticKernel.losses

    def interrupted(self, masks):
        yield from losses(self, masks[:20])
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(LogisticKernel, "losses", interrupted)
        study_table(path, **options)
    assert len(sf.read_cache(path)) == 20
    assert study_table(path, **options) == expected


def squashed(function):
    return make_pipeline(FunctionTransformer(function), Lean())


def one_value_changed(array):
    array = array.copy()
    array.flat[-1] += 0.01
    return array


CHANGES = {
    "a value": ({}, {"X": pd.DataFrame(one_value_changed(X[:, :2]), columns=["a", "b"])}),
    "a target": ({}, {"y": one_value_changed(Y)}),
    "the labels' order": ({}, {"X": FRAME.set_axis(["b", "a"], axis=1)}),
    "the index": (
        {"estimator": squashed(lambda X: X.mul(X.index, axis=0))},
        {"X": FRAME.set_axis(range(5, 45))},
    ),
    "a parameter": ({}, {"estimator": Lean(2.0)}),
    "a kernel's parameter": ({"estimator": Ridge(1)}, {"estimator": Ridge(2)}),
    "a function": (
        {"estimator": squashed(lambda X: X**3)},
        {"estimator": squashed(lambda X: X**5)},
    ),
    "the folds": ({}, {"cv": 3}),
    "the seed": ({"cv": KFold(2, shuffle=True)}, {"random_state": 1}),
    "the groups": ({"groups": np.arange(40) // 4}, {"groups": np.arange(40) % 10}),
    "the weights": ({}, {"sample_weight": np.linspace(1, 2, 40)}),
    "the scorer": ({}, {"scoring": "neg_mean_absolute_error"}),
    "a scorer's code": (
        {"scoring": lambda model, X, y: -np.mean(abs(model.predict(X) - y))},
        {"scoring": lambda model, X, y: -np.max(abs(model.predict(X) - y))},
    ),
    "a group's columns": ({"feature_groups": {"g": "a"}}, {"feature_groups": {"g": "b"}}),
    "the fixed columns": ({"feature_groups": {"g": "a"}}, {"fixed": "b"}),
}


@pytest.mark.parametrize(("before", "change"), CHANGES.values(), ids=CHANGES)
def test_no_stale_value_after_a_change_to(before, change, path, computed):
    before = {"X": FRAME} | before
    old = study_table(path, **before)
    assert study_table(path, **before | change) == study_table(**before | change) != old
    computed.clear()
    assert study_table(path, **before) == old and not computed


def test_a_setting_that_the_model_reads_is_checked_on_every_column(path, computed):
    powers = {"a": 1, "b": 1}
    options = {"X": FRAME, "estimator": squashed(lambda X: X ** [powers[c] for c in X])}
    computed.before = lambda: len(computed) == 2 and press_ctrl_c()
    with pytest.raises(KeyboardInterrupt):
        study_table(path, **options)
    del computed.before
    powers["b"] = 3
    with pytest.warns(UserWarning, match="no longer gives the results"):
        assert study_table(path, **options) == study_table(**options)


@pytest.mark.filterwarnings("ignore:The model no longer gives")
def test_an_edit_to_a_module_that_the_model_imports(path, tmp_path, monkeypatch):
    def prepare(X):
        import edited_module

        return edited_module.prepare(X)

    monkeypatch.syspath_prepend(tmp_path)
    tables = set()
    for body in ("X", "X**3"):
        (tmp_path / "edited_module.py").write_text(f"def prepare(X): return {body}")
        importlib.reload(importlib.import_module("edited_module"))
        tables.add(study_table(path, X=FRAME, estimator=squashed(prepare)))
    assert len(tables) == 2


def defined(text, file="cell"):
    names = {"__name__": "__main__", "functools": functools}
    exec(compile(text, file, "exec"), names)
    return names["f"]


@pytest.mark.parametrize(
    "make",
    [
        lambda n: defined(f"LIMIT = {n}\ndef f(x): return x > LIMIT"),
        lambda n: defined(f"def g(x): return x + {n}\ndef f(x): return [g(v) for v in x]"),
        lambda n: defined(f"@functools.cache\ndef f(x): return x + {n}"),
        lambda n: defined(f"class f:\n    def fit(self): return {n}")(),
        lambda n: functools.partial(np.round, decimals=n),
        lambda n: deque([n]),
        lambda n: pd.DataFrame({"cell": [np.where(np.arange(5000) == 2500, n, 0)]}),
        lambda n: pd.DataFrame({"kind": pd.Categorical(["u", "v"], ordered=n == 1)}),
        lambda n: pd.DataFrame({"text": ["u", None, str(n)]}),
        lambda n: pd.DataFrame({"day": pd.to_datetime([n], utc=True)}),
    ],
)
def test_fingerprints_follow_the_content(make):
    assert fingerprint(make(1)) == fingerprint(make(1)) != fingerprint(make(2))


def test_a_restarted_notebook_has_the_same_fingerprint():
    text = "def f(x): return x in {'u', 'v'}"
    assert fingerprint(defined(text, "one")) == fingerprint(defined(f"\n# note\n{text}", "two"))


@pytest.mark.filterwarnings("ignore:The model no longer gives")
@pytest.mark.parametrize("options", [{}, {"n_grid": 3, "n_random": 5}, {"search": "switch"}])
def test_a_changed_evaluate_fn_is_noticed(options, path):
    moved = functools.partial(bowl, centre=(0.5, -1, 2, 0.2))
    old = book_table(path, **options)
    assert book_table(path, moved, **options) == book_table(None, moved, **options) != old
    assert book_table(path, bounds=(1, 3), **options) == book_table(bounds=(1, 3), **options)


def test_a_campaign_resumes(path, computed):
    def summary():
        return sf.run_campaign(list("abcd"), bowl, verbose=False, cache=path).summary()

    first, count = summary(), len(computed)
    assert summary() == first and len(computed) == count >= 15


def execute(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(statement)


def foreign_database(path):
    path.unlink()
    execute(path, "CREATE TABLE accounts (name TEXT)")


HARMS = {
    "text": (lambda path: path.write_text("a,b\n1,2\n" * 99), "not a structural fuzzing cache"),
    "one byte": (lambda path: path.write_text("x"), "not a structural fuzzing cache"),
    "another database": (foreign_database, "not a structural fuzzing cache"),
    "newer": (lambda path: execute(path, "PRAGMA user_version = 2"), "format 2, newer"),
    "cut short": (lambda path: os.truncate(path, path.stat().st_size // 2), "damaged"),
    "overwritten": (lambda p: p.write_bytes(p.read_bytes()[:-4096] + b"\xff" * 4096), "damaged"),
    "a changed number": (lambda p: execute(p, "UPDATE subsets SET loss = loss / 2"), "damaged"),
    "a lost table": (lambda path: execute(path, "DROP TABLE subsets"), "can't be used"),
}


@pytest.mark.parametrize(("harm", "cause"), HARMS.values(), ids=HARMS)
def test_a_bad_file_is_refused_and_left_as_it_is(harm, cause, path):
    study_table(path, X=FRAME)
    harm(path)
    content = path.read_bytes()
    for use in (functools.partial(study_table, X=FRAME), sf.read_cache):
        with pytest.raises(CacheError, match=cause):
            use(path)
    assert path.read_bytes() == content


def test_a_path_that_cannot_hold_a_cache(tmp_path, computed):
    for path in (tmp_path, tmp_path / "absent" / "cache"):
        with pytest.raises(CacheError, match="a file in a folder that exists"):
            study_table(path)
    with pytest.raises(FileNotFoundError, match="no cache"):
        sf.read_cache(tmp_path / "absent")
    assert not computed and not list(tmp_path.iterdir())


@contextmanager
def room_for(size):
    """Writes past this size fail, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_full_disk_stops_the_run_and_keeps_what_was_finished(path, computed):
    with pytest.raises(CacheError, match=r"disk (is|may be) full"), room_for(30_000):
        study_table(path)
    assert 0 < len(sf.read_cache(path)) == len(computed) - 1 < 63
    resumed = study_table(path)
    assert len(computed) == 65 and resumed == study_table()


def test_the_file_has_the_documented_format(path):
    study = sf.fuzz(Lean(), FRAME, Y, cache=path, progress=False)
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (store.FORMAT_VERSION,)
        assert database.execute("SELECT names FROM runs").fetchall() == [('["a", "b"]',)]
        [(loss, vector)] = database.execute("SELECT loss, vector FROM subsets WHERE mask = '2'")
    assert loss == study.loss("b") == pytest.approx(np.frombuffer(vector, "<f8").sum())
