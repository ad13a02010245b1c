"""One worker, two workers and a Dask cluster give the same study."""

import os
import signal
import subprocess
import sys
import time
import warnings
from collections import Counter

import dask
import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from distributed.utils import get_mp_context
from joblib.externals.loky import get_reusable_executor
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import threadpool_info, threadpool_limits

import structural_fuzzing as sf

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(90, 5)), columns=list("abcde"))
Y = X["a"] + X["b"] * X["c"] + RNG.normal(size=90) / 3
BALLAST = 2_000_000  # bytes


class Witness:
    """Travels with the data, and leaves the number of each process that unpacks it."""

    def __init__(self, folder):
        self.folder, self.ballast = folder, np.random.default_rng(0).bytes(BALLAST)

    def __deepcopy__(self, memo):
        return self

    def __setstate__(self, state):
        vars(self).update(state)
        with (self.folder / "unpacked").open("a") as file:
            print(os.getpid(), file=file)

    def unpacked(self):
        return Counter((self.folder / "unpacked").read_text().split())


class Tree(RegressorMixin, BaseEstimator):
    """An unseeded tree. It refuses d with e, warns about c, and can kill its worker once."""

    def __init__(self, witness=None, fatal_width=None, random_state=None):
        self.witness, self.fatal_width, self.random_state = witness, fatal_width, random_state

    def fit(self, X, y):
        if X.shape[1] == self.fatal_width:
            try:
                (self.witness.folder / "killed").touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)
            except FileExistsError:
                pass
        if list(X) == ["d", "e"]:
            raise ArithmeticError("not these two")
        if "c" in X:
            warnings.warn(f"c came with {X.shape[1] - 1} others", stacklevel=1)
        tree = DecisionTreeRegressor(max_depth=3, max_features=0.7, random_state=self.random_state)
        self.tree_ = tree.fit(X.to_numpy(), y)
        return self

    def predict(self, X):
        return self.tree_.predict(X.to_numpy())


def searched(model, **options):
    with pytest.warns(UserWarning, match="c came with") as caught:
        study = sf.fuzz(model, X, Y, cv=2, progress=False, **options)
    assert sum("c came with" in str(notice.message) for notice in caught) == 1
    return study


def tables(study):
    return study.subsets().to_csv(), study.failures().to_csv()


@pytest.fixture(scope="module")
def alone():
    study = searched(Tree())
    assert "not these two" in tables(study)[1]
    return study


@pytest.fixture(scope="module", autouse=True)
def stop_local_workers():
    yield
    get_reusable_executor().shutdown()


@pytest.mark.filterwarnings("ignore:c came with")
def test_two_workers_give_the_same_tables_and_get_the_data_once(alone, tmp_path):
    witness = Witness(tmp_path)
    study = searched(Tree(witness), n_jobs=2)
    assert tables(study) == tables(alone)
    assert set(witness.unpacked().values()) == {1} and str(os.getpid()) not in witness.unpacked()
    assert study.summary() == alone.summary() and study.importance().equals(alone.importance())


def test_a_budgeted_search_does_not_depend_on_the_workers():
    model = DecisionTreeRegressor(max_depth=2)
    one, two = (sf.fuzz(model, X, Y, cv=2, budget=16, n_jobs=n, progress=False) for n in (1, 2))
    assert not one.exhaustive and one.subsets().equals(two.subsets())


def test_threads_leave_the_users_warnings_working():
    model = DecisionTreeRegressor(max_depth=2)
    with pytest.warns(UserWarning, match="afterwards"), joblib.parallel_config(backend="threading"):
        threaded = sf.fuzz(model, X, Y, cv=2, n_jobs=4, progress=False)
        warnings.warn("afterwards", stacklevel=1)
    assert threaded.subsets().equals(sf.fuzz(model, X, Y, cv=2, progress=False).subsets())


def test_threads_leave_linear_algebra_as_it_was():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    model = DecisionTreeRegressor(max_depth=2)
    with threadpool_limits(2, "blas"), joblib.parallel_config(backend="threading"):
        before = threads()
        sf.fuzz(model, X, Y, cv=2, n_jobs=4, progress=False)
        assert threads() == before


STUCK = """
import os, sys, time
from structural_fuzzing.landscape import Landscape
from structural_fuzzing.source import Source

class Stuck(Source):
    names = ("a", "b")

    def compute(self, mask, start):
        os.write(1, b"%d\\n" % os.getpid())
        time.sleep(60)

Landscape(Stuck(), n_jobs=2).losses(range(4))
"""


def test_workers_end_when_their_caller_is_killed():
    def running(worker):
        try:
            return worker.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    command = [sys.executable, "-c", STUCK]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as caller:
        workers = [psutil.Process(int(caller.stdout.readline())) for _ in range(2)]
        caller.kill()
    deadline = time.monotonic() + 30
    while any(map(running, workers)) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not any(map(running, workers))


NOTEBOOK_CELL = """
import numpy as np
from sklearn.preprocessing import FunctionTransformer

TARGET = np.log([2.0, 0.5, 7.0])

def evaluate(params):
    gaps = np.where(params < 1e5, np.log(params) - TARGET, TARGET)
    return float(gaps @ gaps), {"first": float(gaps[0])}

def closeness(model, X, y):
    return -np.abs(model.predict(X) - y).mean()

squash = FunctionTransformer(lambda X: np.tanh(X))
"""


@pytest.fixture
def cell():
    """What a notebook defines lives in `__main__`, and has no file that a worker could import."""
    names = {"__name__": "__main__"}
    exec(NOTEBOOK_CELL, names)
    return names


def campaign(cell, **options):
    results = sf.enumerate_subsets(list("abc"), cell["evaluate"], **options)
    return [(r.dims, r.mae, r.errors, r.param_values.tolist()) for r in results]


def test_functions_from_a_notebook_reach_the_workers(cell):
    assert campaign(cell, n_jobs=2) == campaign(cell)
    model = make_pipeline(cell["squash"], DecisionTreeRegressor(max_depth=2))
    options = {"scoring": cell["closeness"], "cv": 2, "max_dims": 1, "progress": False}
    one, two = (sf.fuzz(model, X, Y, n_jobs=n, **options).subsets() for n in (1, 2))
    assert len(one) == 6 and one.equals(two)


def test_a_script_may_use_scipys_special_functions():
    script = """
import joblib, structural_fuzzing as sf
from scipy.special import expit
print(sf.enumerate_subsets(["a"], lambda p: (expit(p[0] - 1), {}), search="switch", n_jobs=2))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "mae=0.5000" in done.stdout, done.stderr


@pytest.mark.parametrize("n_jobs", [0, 1.5, "2"])
def test_a_bad_number_of_workers_is_refused(n_jobs):
    with pytest.raises(ValueError, match="n_jobs"):
        sf.fuzz(Tree(), X, Y, n_jobs=n_jobs)


@pytest.fixture
def client(tmp_path):
    """A cluster on loopback. Its workers are forked from a process that has done the imports."""
    with dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}):
        get_mp_context().set_forkserver_preload(["distributed", "structural_fuzzing.fuzzing"])
        cluster = LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0",
            local_directory=tmp_path, silence_logs=100, memory_limit=0,
        )  # fmt: skip
        with cluster, Client(cluster) as client:
            yield client


def test_a_dask_cluster_gives_the_same_tables_though_workers_die(client, alone, cell, tmp_path):
    with joblib.parallel_config(backend="dask"):
        witness = Witness(tmp_path)
        assert tables(searched(Tree(witness))) == tables(alone)
        assert set(witness.unpacked().values()) == {1}
        logs = client.run(lambda dask_worker: list(dask_worker.transfer_incoming_log))
        assert all(sum(entry["total"] for entry in log) < 1.5 * BALLAST for log in logs.values())
        assert campaign(cell) == campaign(cell, n_jobs=1)

        # The first fit kills the only worker that has the data. The other death comes part-way.
        for fatal_width in (1, 3):
            client.wait_for_workers(2)
            witness = Witness(tmp_path / str(fatal_width))
            witness.folder.mkdir()
            assert tables(searched(Tree(witness, fatal_width))) == tables(alone)
            assert (witness.folder / "killed").exists()
            assert set(witness.unpacked().values()) == {1}
