"""What is generated from the notebooks is current. `make refresh` brings it up to date."""

import inspect
import re
import shutil
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

import structural_fuzzing as sf
from tools import ROOT
from tools.readme import readme_files
from tools.site import documented_names


def modules_in(root):
    paths = (path for path in root.glob("structural_fuzzing/**/*.py") if path.name != "_modidx.py")
    return {path.relative_to(root): path.read_bytes() for path in paths}


def test_the_modules_are_what_the_notebooks_export(tmp_path):
    shutil.copytree(ROOT / "nbs", tmp_path / "nbs")
    (tmp_path / "structural_fuzzing").mkdir()
    for name in "settings.ini", "structural_fuzzing/__init__.py":
        shutil.copy(ROOT / name, tmp_path / name)
    subprocess.run([Path(sys.executable).with_name("nbdev_export")], cwd=tmp_path, check=True)
    exported, present = modules_in(tmp_path), modules_in(ROOT)
    assert [name for name in exported | present if exported.get(name) != present.get(name)] == []


def test_the_readme_is_what_the_front_page_gives():
    stale = [name for name, new in readme_files().items() if (ROOT / name).read_bytes() != new]
    assert stale == []


def test_the_readme_links_to_files_that_exist():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    paths = re.findall(r"\]\((?![a-z]+:|#)([^)#]+)", readme)
    assert paths and [path for path in paths if not (ROOT / path).exists()] == []


def test_a_notebook_becomes_markdown_for_the_root(tmp_path):
    printed = new_output("stream", text="2\n")
    figure = new_output("display_data", {"image/png": "UE5H"})
    cells = [
        new_markdown_cell("[a](guides/a.ipynb#b) [c](https://example.org) [d](#d)"),
        new_code_cell("import math"),
        new_code_cell("print(1 + 1)", outputs=[printed]),
        new_code_cell("#| hide\nassert True", outputs=[printed]),
        new_code_cell('#| echo: false\n#| fig-alt: "A line"\nplot()', outputs=[figure]),
    ]
    nbformat.write(new_notebook(cells=cells), tmp_path / "index.ipynb")
    files = readme_files(tmp_path / "index.ipynb")
    assert files["nbs/images/readme-1.png"] == b"PNG"
    assert files["README.md"].decode().split("\n\n", 1)[1] == (
        "[a](nbs/guides/a.ipynb#b) [c](https://example.org) [d](#d)\n\n"
        "```python\nimport math\n\nprint(1 + 1)\n```\n\n```text\n2\n```\n\n"
        "![A line](nbs/images/readme-1.png)\n"
    )


def test_the_reference_holds_every_public_name():
    names = {name for name in sf.__all__ if not inspect.ismodule(getattr(sf, name))}
    methods = set(dir(sf.Study)) - {field.name for field in fields(sf.Study)}
    names |= {f"Study.{name}" for name in methods if not name.startswith("_")}
    names |= {f"datasets.{name}" for name in sf.datasets.__all__}
    assert names - documented_names() == set()
