"""Imports run downward through the layers, which are the package's folders, and form no cycle."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from itertools import pairwise

from tools import ROOT

PACKAGE = ROOT / "structural_fuzzing"
# Lowest first. A module at the top of the package has no fixed place, but may join no cycle.
FOLDERS = [
    "markup",
    "datasets",
    "landscape",
    "refit",
    "functions",
    "runs",
    "search",
    "inference",
    "report",
    "held_out",
]


def name_of(path):
    return ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__")


PATHS = {name_of(path): path for path in PACKAGE.rglob("*.py")}
MODULES = {name: path for name, path in PATHS.items() if not name.startswith("_")}


def imported_by(module):
    """The package's modules that this one imports, inside functions and for types too."""
    path, found = MODULES[module], set()
    folder = path.parent.relative_to(ROOT).parts
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            above = folder[: len(folder) + 1 - node.level] if node.level else ()
            parent = ".".join(filter(None, [*above, node.module]))
            names = [f"{parent}.{alias.name}" for alias in node.names]
        for name in names:
            if name.startswith(f"{PACKAGE.name}."):
                name = name.removeprefix(f"{PACKAGE.name}.")
                found.add(name if name in MODULES else name.rpartition(".")[0])
    return found & set(MODULES)


IMPORTS = {module: imported_by(module) for module in MODULES}


def test_imports_are_seen():
    assert "masks" in IMPORTS["landscape"] and "report.plots.overview" in IMPORTS["study"]


def test_modules_form_no_cycle():
    assert len(list(TopologicalSorter(IMPORTS).static_order())) == len(MODULES)


def test_imports_run_down_through_the_folders():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(FOLDERS)
    layers = TopologicalSorter()
    for lower, higher in pairwise(FOLDERS):
        layers.add(higher, lower)
    for module, imports in IMPORTS.items():
        top = module.partition(".")[0]
        layers.add(top, *{name.partition(".")[0] for name in imports} - {top})
    order = list(layers.static_order())  # a CycleError names the imports that run upward
    assert order.index("masks") < order.index("landscape") < order.index("study")


def test_each_library_notebook_lies_in_its_modules_folder():
    for module, path in MODULES.items():
        if header := path.read_text(encoding="utf-8").partition("File to edit: ")[2]:
            notebook = (path.parent / header.partition(".ipynb")[0]).resolve()
            library = ROOT / "nbs/library" / path.parent.relative_to(PACKAGE)
            assert notebook.parent in (library, ROOT / "nbs"), module


def test_a_study_loads_neither_matplotlib_nor_the_notebook_tools():
    script = """
import sys
import structural_fuzzing as sf
assert not {"numpy", "matplotlib", "nbdev"} & set(sys.modules)

from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
X, y = load_diabetes(return_X_y=True)
study = sf.fuzz(Ridge(), X[:, :3], y, progress=False)
study.summary(), study._repr_html_(), study.to_latex(), sf.run_campaign, sf.held_out_study
print(*{"matplotlib", "nbdev", "fastcore", "IPython", "dask"} & set(sys.modules))
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (run.returncode, run.stdout.strip()) == (0, ""), run.stderr
