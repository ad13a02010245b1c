"""Installed outside the checkout, the package runs the README's example and writes the report."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tools import ROOT

pytestmark = pytest.mark.install
UV = Path(sys.executable).with_name("uv")


def run(*command, cwd):
    environment = os.environ | {"MPLBACKEND": "agg", "PYTHONPATH": ""}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The files that git does not ignore, as they are now, in a repository of their own."""
    copy = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    git = "git", "-c", "user.name=test", "-c", "user.email=test@example.org"
    for arguments in ["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Copy"]:
        run(*git, *arguments, cwd=copy)
    return copy


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_installed_package(origin, repository, tmp_path):
    requirement = f"git+{repository.as_uri()}"
    if origin == "wheel":
        run(UV, "build", "--out-dir", tmp_path, cwd=repository)
        [requirement] = tmp_path.glob("*.whl")
    python = tmp_path / "env/bin/python"
    run(UV, "venv", "--python", sys.executable, "env", cwd=tmp_path)
    run(UV, "pip", "install", "--python", python, requirement, cwd=tmp_path)

    [packages] = tmp_path.glob("env/lib/python*/site-packages")
    assert (packages / "structural_fuzzing/py.typed").exists()
    assert not [name for name in ("nbdev", "IPython", "tools") if (packages / name).exists()]

    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    example = re.findall(r"^```python\n(.*?)^```", readme, flags=re.DOTALL | re.MULTILINE)
    printed = run(python, "-c", "\n".join(example), cwd=tmp_path)
    assert printed.splitlines()[0] in readme

    everything = "from structural_fuzzing import *; print(len(datasets.load_poisons()))"
    assert run(python, "-c", everything, cwd=tmp_path) == "48\n"

    report = tmp_path / "report.html"
    assert report.as_uri() in run(python, "-m", "structural_fuzzing.demo", cwd=tmp_path)
    assert report.read_text(encoding="utf-8").count("<figure>") == 6
