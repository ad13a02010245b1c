"""Every notebook runs from top to bottom.

With COMPARE_OUTPUTS=1, as in CI, what it prints must also agree with its stored outputs. That is
not the default, since other versions of the dependencies may word or round things differently.
"""

import os
import re

import nbformat
import pytest
from run_notebook import in_fork, in_kernel

from tools import NOTEBOOKS, ROOT

NUMBER = r"(-?\d+\.?\d*(?:e[-+]?\d+)?)"


def shown(outputs):
    """The words and numbers that a cell shows. A figure counts as one word."""
    pieces = []
    for output in outputs:
        data = output.get("data", {})
        if output.get("name") == "stdout":
            pieces.append("".join(output["text"]))
        elif "image/png" in data:
            pieces.append("\nfigure\n")
        elif data:
            text = data.get("text/html") or data.get("text/markdown") or data["text/plain"]
            pieces.append("".join(text) + "\n")
    words = re.sub(NUMBER, r" \1 ", re.sub(r" at 0x\w+", "", "".join(pieces))).split()
    return [float(word) if re.fullmatch(NUMBER, word) else word for word in words]


def about(word):
    return word if isinstance(word, str) else pytest.approx(word, rel=1e-3, abs=1e-9)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_notebook(path, monkeypatch):
    monkeypatch.setenv("TQDM_DISABLE", "1")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))  # the reference is drawn by tools/signatures.py
    outputs = in_fork(path) if path.is_relative_to(ROOT / "nbs/library") else in_kernel(path)
    for cell, fresh in zip(nbformat.read(path, as_version=4).cells, outputs, strict=True):
        stored = cell.get("outputs", [])
        assert not any(output.get("name") == "stderr" for output in stored), cell.source
        if os.environ.get("COMPARE_OUTPUTS"):
            # Sorted, since a shell and a kernel put text and figures in different orders.
            now, then = (sorted(cells, key=lambda out: "data" in out) for cells in (fresh, stored))
            assert shown(now) == [about(word) for word in shown(then)], cell.source


@pytest.mark.parametrize("run", [in_fork, in_kernel])
def test_a_failing_cell_is_noticed(run, tmp_path):
    cells = [nbformat.v4.new_code_cell(source) for source in ("assert 1 + 1 == 3", "pass")]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "broken.ipynb")
    with pytest.raises(Exception, match="== 3"):
        run(tmp_path / "broken.ipynb")
