"""A cache loses no finished work, never gives a stale value, and never harms a file."""

import functools
import multiprocessing
import os
import pickle
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
import warnings
from collections import deque
from contextlib import closing, contextmanager
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import structural_fuzzing as sf
from structural_fuzzing import store
from structural_fuzzing.landscape import Landscape, workers
from structural_fuzzing.landscape.allowed import Allowed
from structural_fuzzing.landscape.confirmation import sample_of
from structural_fuzzing.landscape.fingerprint import definition_of, digest
from structural_fuzzing.masks import all_masks, as_masks, mask_of
from structural_fuzzing.refit.source import RefitSource
from structural_fuzzing.source import Outcome, Source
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
    landscape = (study := sf.fuzz(cache=cache, **arguments)).landscape
    shares = [outcome.shares.tolist() for _, outcome in sorted(landscape.outcomes.items())]
    return study.subsets().to_csv() + repr(shares)


def bowl(params, centre=(0.5, -1, 2, 0.1)):
    gaps = np.where(params < 1e5, np.log(params), 0) - centre
    return float(gaps @ gaps), {"first": float(gaps[0]), "undefined": np.nan}


def book_table(cache=None, evaluate_fn=bowl, **options):
    results = sf.enumerate_subsets(list("abcd"), evaluate_fn, cache=cache, **options)
    return repr([(r.dims, r.mae, r.errors, r.param_values.tolist()) for r in results])


def budgeted_table(cache=None):
    return study_table(cache, budget=24)


DOORS = pytest.mark.parametrize("run", [study_table, book_table])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "study #1?.sqlite"


class Computed(list):
    before = staticmethod(lambda: None)
    replays = 0


@pytest.fixture
def computed(monkeypatch):
    """The masks that are computed, but not those that are replayed. `before` precedes each."""
    masks = Computed()

    def attempt(source, mask, task, original=workers.attempt):
        if isinstance(task, Outcome):
            masks.replays += 1
        else:
            masks.before()
            masks.append(mask)
        return original(source, mask, task)

    monkeypatch.setattr(workers, "attempt", attempt)
    return masks


def press_ctrl_c():
    """Call Python's own handler, since a job in the background ignores the signal itself."""
    signal.default_int_handler(signal.SIGINT, None)


@pytest.mark.parametrize(
    ("run", "first"), [(study_table, 20), (book_table, 6), (budgeted_table, 12)]
)
def test_after_ctrl_c_only_the_rest_is_computed(run, first, path, computed):
    expected, everything = run(), sorted(computed)
    computed.clear()
    computed.before = lambda: len(computed) == first and press_ctrl_c()
    with pytest.raises(KeyboardInterrupt):
        run(path)
    assert len(sf.read_cache(path)) == first
    del computed.before
    assert run(path) == run(path) == expected
    assert sorted(computed) == everything


def rows_in(path):
    if not len(sf.read_cache(path)):
        return 0
    with closing(sqlite3.connect(path)) as database:
        return database.execute("SELECT count(*) FROM subsets").fetchone()[0]


@DOORS
def test_kills_at_random_moments(run, tmp_path, computed):
    expected, count = run(), len(computed)
    rng, sizes = np.random.default_rng(count), set()
    for trial, target in enumerate([-1, *rng.choice(count - 1, 5, replace=False)]):
        path, finished = tmp_path / str(trial), FORK.RawValue("i", -1)

        def announce(finished=finished):
            finished.value += 1
            if finished.value == count - 1:
                signal.pause()  # never finish before the kill

        computed.before = announce
        child = FORK.Process(target=run, args=(path,))
        child.start()
        while child.is_alive() and not (path.exists() and finished.value >= target):
            time.sleep(0.0005)  # the first kill meets the file's creation
        time.sleep(rng.uniform(0, 0.003))
        child.kill()
        child.join()
        assert child.exitcode == -signal.SIGKILL

        del computed.before
        computed.clear()
        kept = rows_in(path)
        assert kept >= finished.value
        assert run(path) == expected and len(computed) == count - kept
        sizes.add(kept)
    assert len(sizes) > 2


@DOORS
def test_reading_while_two_runs_share_a_file(run, path):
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
    expected, shortcut = study_table(**options), RefitSource.shortcut

    def interrupted(self, masks):
        yield from shortcut(self, masks[:20])
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RefitSource, "shortcut", interrupted)
        study_table(path, **options)
    assert len(sf.read_cache(path)) == 20
    assert study_table(path, **options) == expected
    assert set(sf.read_cache(path)["run"]) == {1}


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


def test_a_setting_that_changes_some_subsets_but_not_the_full_one(path):
    setting = {"limit": 2}
    model = squashed(lambda X: X**3 if X.shape[1] <= setting["limit"] else X)
    old = study_table(path, estimator=model)
    setting["limit"] = 3
    with pytest.warns(UserWarning, match="no longer gives the results"):
        assert study_table(path, estimator=model) == study_table(estimator=model) != old


@pytest.mark.filterwarnings("ignore:The model no longer gives")
def test_many_outdated_runs_cost_no_more_replays_than_one(path, computed):
    setting, costs = {}, []
    for setting["power"] in (1, 2, 3, 4):
        computed.replays = 0
        study_table(path, X=FRAME, estimator=squashed(lambda X: X ** setting["power"]))
        costs.append(computed.replays)
    assert costs[0] == 0 < costs[1] == costs[3]


def test_a_change_that_leaves_every_loss_as_it_was_is_seen_in_the_rows(path):
    class Days(Source):
        names = ("a",)

        def __init__(self, shares):
            self.fixed = np.array(shares)

        def compute(self, mask, start):
            return Outcome(1.0, self.fixed)

        def fingerprint(self):
            return None

    Landscape(Days([1.0, 0.0]), cache=path).losses([1])
    with pytest.warns(UserWarning, match="no longer gives the results"):
        assert Landscape(Days([0.0, 1.0]), cache=path).try_shortcut(np.array([1])) == [1]


def test_a_search_over_a_scipy_distribution_resumes(path, computed):
    def run():
        search = RandomizedSearchCV(Lean(), {"alpha": stats.loguniform(0.1, 10)}, n_iter=2, cv=2)
        return study_table(path, estimator=search, X=FRAME)

    first = run()
    stats.uniform.rvs()  # moves the global generator, which every distribution holds
    assert run() == first and len(computed) == 4


@pytest.mark.parametrize(("n", "cap"), [(3, None), (12, None), (30, 3), (100, 2)])
def test_the_sample_is_small_and_takes_in_every_dimension_and_size(n, cap):
    sample = sample_of(all_masks(n, cap))
    assert functools.reduce(int.__or__, sample) == 2**n - 1
    assert len({mask.bit_count() for mask in sample}) >= min(cap or n, 8)
    assert len(sample) <= max(16, n / (cap or n) + 3)


def test_the_sample_of_a_wide_search_is_small():
    nested = [mask_of(range(size)) for size in (2, 3, 50, 999, 1000)]
    sample = sample_of(as_masks([*(1 << dim for dim in range(1000)), *nested], 1000))
    assert functools.reduce(int.__or__, sample) == 2**1000 - 1 and len(sample) <= 24


NOISE = {"rng": np.random.default_rng(0), "size": 0.0, "shift": 0.0}


class Jittery(Lean):
    """Its slopes have noise from a generator that no study can seed."""

    def fit(self, X, y):
        super().fit(X, y)
        self.slopes_ += NOISE["shift"] + NOISE["size"] * NOISE["rng"].normal(size=X.shape[1])
        return self


@pytest.mark.parametrize("size", [1e-12, 1e-7, 1e-3, 0.1])
def test_a_models_own_noise_is_told_from_a_change(size, path, computed, monkeypatch):
    monkeypatch.setitem(NOISE, "size", size)
    monkeypatch.setitem(NOISE, "rng", np.random.default_rng(0))
    first = study_table(path, estimator=Jittery())
    with warnings.catch_warnings(action="error"):
        assert study_table(path, estimator=Jittery()) == first
    assert len(computed) == 64 and computed.replays <= 40

    monkeypatch.setitem(NOISE, "shift", max(10 * size, 1e-4))
    with pytest.warns(UserWarning, match="no longer gives the results"):
        study_table(path, estimator=Jittery())
    assert len(computed) == 128


def test_resuming_replays_few_subsets_and_no_forbidden_one(path, computed):
    study = sf.fuzz(Lean(), X, Y, cv=2, cache=path, progress=False)
    study_table(path)
    assert len(computed) == 64 and 6 <= computed.replays <= 12

    source = study.landscape.source
    source.replay = lambda mask, stored: pytest.fail() if mask & 3 == 3 else stored
    ruled = Landscape(source, Allowed(source.names, exclusive=[source.names[:2]]), cache=path)
    assert np.isnan(ruled.losses(range(64))).sum() == 16 and ruled.reused == 48


def test_a_file_that_is_deleted_and_made_again_keeps_each_studys_own(path):
    options = {"cv": 2, "max_dims": 1, "cache": path, "progress": False}
    first = sf.fuzz(Lean(), X, Y, **options)
    path.unlink()
    second = sf.fuzz(Lean(), X, -3 * Y, **options)
    first.summary()
    table = sf.read_cache(path)
    for run, study in [(1, second), (2, first)]:
        rows = table[table["run"] == run]
        assert len(rows) and list(rows["loss"]) == [study.loss(dims) for dims in rows["dims"]]


def test_a_study_outlives_its_cache(tmp_path):
    (tmp_path / "folder").mkdir()
    options = {"cv": 2, "max_dims": 1, "progress": False}
    study = sf.fuzz(Lean(), X, Y, cache=tmp_path / "folder" / "cache", **options)
    pickled = pickle.dumps(study)
    shutil.rmtree(tmp_path / "folder")
    expected = sf.fuzz(Lean(), X, Y, **options).summary()
    assert pickle.loads(pickled).summary() == expected
    with pytest.warns(UserWarning, match="no more is stored"):
        assert study.summary() == expected
    assert not list(tmp_path.iterdir())


def test_a_file_of_format_1_opens_whole_and_takes_a_new_run(path):
    """The fixture was written by 0.1.0, and the table beside it is what 0.1.0 read from it."""

    def listing():
        table = sf.read_cache(path)
        table["dims"] = table["dims"].map(" ".join)
        return table.to_csv(index=False).splitlines()[1:]

    data = Path(__file__).parent / "data"
    shutil.copy(data / "format_1.sqlite", path)
    old = (data / "format_1.csv").read_text().splitlines()[1:]
    assert listing() == old and len(old) == 19
    assert path.read_bytes() == (data / "format_1.sqlite").read_bytes()

    assert study_table(path, X=FRAME) == study_table(path, X=FRAME) == study_table(X=FRAME)
    assert listing()[4:] == old and all(row.startswith("4,") for row in listing()[:4])


class Restarted(Source):
    """Each start from a known outcome halves its loss, and a seed is added to the loss."""

    names = ("a", "b")
    warm_starts = True
    confirmation = "none"

    def start(self, mask, known):
        return b"" if mask not in known else b"%d" % (known[mask].loss / 2)

    def compute(self, mask, start):
        return Outcome(float(start or 8), params=np.array([mask], float))

    def fingerprint(self):
        return None


def test_a_second_pass_is_the_same_resumed_or_not(path, computed):
    for _ in range(2):
        landscape = Landscape(Restarted(), cache=path)
        assert list(landscape.losses([1, 3])) == [8, 8]
        landscape.recompute([1])
        assert list(landscape.losses([1, 3])) == [4, 8] and landscape.outcomes[1].params == [1]
    assert computed == [1, 3, 1] and list(sf.read_cache(path)["loss"]) == [4, 8]


def test_each_seeds_run_is_stored_and_reused_without_a_replay(path, computed):
    Landscape(Restarted(), cache=path).replicate([(1, 5), (1, 6)])
    again = Landscape(Restarted(), cache=path)
    assert again.has_stored(1, 6) and not again.has_stored(1, 7)
    assert [run.loss for run in again.replicate([(1, 7), (1, 6), (1, 5)])] == [7, 6, 5]
    assert (len(computed), computed.replays, again.reused) == (3, 0, 2)
    assert list(sf.read_cache(path)["seed"]) == [5, 6, 7]


@pytest.mark.parametrize(
    "make",
    [
        lambda n: functools.partial(np.round, decimals=n),
        lambda n: definition_of(lambda x: x + n),
        lambda n: definition_of(functools.cache(lambda x, step=n: x + step)),
        lambda n: deque([n]),
        lambda n: stats.uniform(0, n),
        lambda n: sparse.csr_array([[0, n]]),
        lambda n: np.array([(True, n)], dtype=np.dtype("?, f8", align=True)),
        lambda n: np.array([Decimal(n), pd.Timestamp(0)]),
        lambda n: pd.DataFrame({"cell": [np.where(np.arange(5000) == 2500, n, 0)]}),
        lambda n: pd.DataFrame({"kind": pd.Categorical(["u", "v"], ordered=n == 1)}),
        lambda n: pd.DataFrame({"text": ["u", None, str(n)]}),
        lambda n: pd.DataFrame({"day": pd.to_datetime([n], utc=True)}),
        lambda n: pd.DataFrame({"bin": pd.cut([1, 2, 3], [0, n + 0.5, 4])}),
    ],
)
def test_digests_follow_the_content(make):
    assert digest(make(1)) == digest(make(1)) != digest(make(2))


SCRIPT = """{comment}
import numpy as np
from structural_fuzzing.landscape.fingerprint import definition_of, digest

def counted():
    calls = 0
    def run(on):
        nonlocal calls
        calls += 1  {comment}
        return on in {{"u", "v", "w"}}
    return run

run = counted()
[run(0) for _ in range({seeds})]
print(digest(np.array(["u", None]), {{"u", "v", "w"}}, np.random.default_rng(), run))
print(digest(definition_of(lambda on: on + {step})), {seeds} and "")
"""


def test_a_digest_is_the_same_in_another_process_whatever_the_comments(tmp_path):
    def digests(**fields):
        script = tmp_path / f"script_{fields['seeds']}.py"
        script.write_text(SCRIPT.format(**fields))
        settings = os.environ | {"PYTHONHASHSEED": str(fields["seeds"])}
        return subprocess.check_output([sys.executable, script], env=settings).split()

    first = digests(comment="", seeds=1, step=1)
    second = digests(comment="# a note\n", seeds=2, step=2)
    assert first[0] == second[0] and first[1] != second[1]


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
    "newer": (lambda path: execute(path, "PRAGMA user_version = 3"), "format 3, newer"),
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
