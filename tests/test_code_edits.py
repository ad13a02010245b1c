"""However a model's code is edited between two runs, the second meets no stale value."""

import importlib
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

import structural_fuzzing as sf

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(30, 4)), columns=list("abcd"))
Y = 3 * X["a"] + X["b"] + X["c"] ** 2 + RNG.normal(size=30)

HELPER = """
import numpy as np

GAIN = {module_constant}

def bend(values):
    return np.{module_function}(values * GAIN)
"""

MODEL = """
import functools
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

import edited_helper

PENALTY = {constant}
SETTINGS = dict(column={column!r}, narrow={narrow}, size={size}, absent={absent!r})

def scaled(factor):
    def decorate(function):
        @functools.wraps(function)
        def wrapper(values):
            return function(values) * factor
        return wrapper
    return decorate

@scaled({decorator})
def clipped(values, limit={default}):
    return np.clip(values, **{{"{keyword}": limit, "{other}": None}})

def shifter(shifts):
    return lambda values: values + shifts[0]

shift = shifter([{closure}])

class Base(RegressorMixin, BaseEstimator):
    offset = {attribute}

    def predict(self, X):
        return self.design(X) @ self.slopes_ + self.offset

class Model(Base):
    def design(self, X):
        from edited_helper import GAIN

        values = shift(clipped(X.to_numpy())) + edited_helper.bend(X.to_numpy()) / GAIN
        values = np.where(X.columns == SETTINGS["column"], values**2, values)
        if X.shape[1] <= SETTINGS["narrow"] or X.shape[1] == SETTINGS["size"]:
            values = values + 0.1 * values**3
        if SETTINGS["absent"] not in X:
            values = values + 0.2
        return values + float(Path(__file__).with_name("setting.txt").read_text())

    def fit(self, X, y):
        A = self.design(X)
        self.slopes_ = np.linalg.solve(A.T @ A {operator} PENALTY * np.eye(A.shape[1]), A.T @ y)
        return self

def shortfall(first, second):
    return -np.mean(np.maximum(first - second, 0))

def score(model, X, y):
    return shortfall({arguments})
"""

CHOICES = {
    "module_constant": [1.0, 1.001],
    "module_function": ["tanh", "arctan"],
    "constant": [1.0, 1.001],
    "column": ["a", "b", "d"],
    "narrow": [0, 1, 2],
    "size": [0, 3],
    "absent": ["a", "c", "d"],
    "decorator": [1.0, 1.5],
    "default": [0.0, 0.5],
    "keyword": ["a_max", "a_min"],
    "closure": [0.0, 0.01],
    "attribute": [0.0, 0.01],
    "operator": ["+", "-"],
    "arguments": ["model.predict(X), y", "y, model.predict(X)"],
    "file": [0.0, 0.01],
}


@pytest.fixture(params=["a module", "a prompt"])
def load(request, tmp_path, monkeypatch):
    """Defines the model afresh. At a prompt its text is unknown, so only replays see an edit."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def define(choice):
        other = "a_min" if choice["keyword"] == "a_max" else "a_max"
        text = MODEL.format(other=other, **choice)
        (tmp_path / "edited_helper.py").write_text(HELPER.format(**choice))
        (tmp_path / "edited_model.py").write_text(text)
        (tmp_path / "setting.txt").write_text(str(choice["file"]))
        for name in ("edited_helper", "edited_model"):
            monkeypatch.delitem(sys.modules, name, raising=False)
        importlib.invalidate_caches()
        if request.param == "a module":
            return vars(importlib.import_module("edited_model"))
        names = {"__name__": "__main__", "__file__": str(tmp_path / "prompt")}
        exec(compile(text, "<stdin>", "exec"), names)
        return names

    return define


def study(code, cache=None):
    folds = [next(KFold(2).split(X))]
    options = {
        "scoring": code["score"],
        "cv": folds,
        "groups": np.arange(30) // 5,
        "progress": False,
    }
    return sf.fuzz(code["Model"](), X, Y, cache=cache, **options)


@pytest.mark.filterwarnings("ignore:The model no longer gives")
def test_no_edit_meets_a_stale_value(load, tmp_path):
    rng = np.random.default_rng(0)
    choice = {place: values[0] for place, values in CHOICES.items()}
    cache = tmp_path / "cache"
    before = study(load(choice), cache).subsets()
    for place in rng.permutation(list(CHOICES)):
        others = [value for value in CHOICES[place] if value != choice[place]]
        choice[place] = others[rng.integers(len(others))]
        code = load(choice)
        fresh = study(code).subsets()
        assert not fresh.equals(before), f"the edit of the {place} changes nothing"
        assert study(code, cache).subsets().equals(fresh), f"stale after an edit of the {place}"
        before = fresh
    assert study(load(choice), cache).landscape.reused == 16
