"""What turns the notebooks into the site and the README. None of it is installed."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted(
    path for path in ROOT.glob("nbs/**/*.ipynb") if ".ipynb_checkpoints" not in path.parts
)
