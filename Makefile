# Each target installs what it needs into .venv. `make` lists them.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
PIP := "$(BIN)/python" -m pip install --quiet --no-compile --disable-pip-version-check
# The tests already use every core, so each process keeps to one thread.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 "$(BIN)/pytest"

.PHONY: help demo test lab refresh docs test-docs test-install test-oldest bench calibrate differential

help:
	@sed -n 's/^\([a-z-]*\):.*## /make \1	/p' Makefile | expand -t 20

demo: .venv/has-library ## run a study, print its findings and write report.html
	@"$(BIN)/python" -m structural_fuzzing.demo

test: .venv/has-tools ## lint, check types and exports, and run every notebook and test
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"
	$(PYTEST) -n auto --dist worksteal

lab: .venv/has-tools ## open the chapters in JupyterLab
	"$(BIN)/jupyter-lab" nbs

NBS ?= $(shell find nbs -name "*.ipynb" -not -path "*/.*")
refresh: .venv/has-tools ## export the modules, rerun the notebooks (or NBS=...) and write the README
	"$(BIN)/ruff" format --quiet nbs
	"$(BIN)/nbdev_export"
	TQDM_DISABLE=1 PYTHONPATH="$(CURDIR)" "$(BIN)/jupyter-execute" --inplace $(NBS)
	"$(BIN)/nbdev_clean"
	"$(BIN)/python" -m tools.readme

docs: .venv/has-tools ## build the site in _docs
	@command -v quarto >/dev/null || { \
	  echo "The site needs Quarto on the PATH. Get it from https://quarto.org/docs/get-started/"; \
	  echo "or with: conda install -c conda-forge quarto"; exit 1; }
	rm -rf _proc _docs
	PYTHONPATH=. "$(BIN)/nbdev_proc_nbs" --n_workers 0
	QUARTO_PYTHON="$(BIN)/python" quarto render _proc --no-execute
	mv _proc/_docs _docs
	"$(BIN)/python" -m tools.search_index _docs/search.json
	@echo "To read the site at http://localhost:8000, run: $(PYTHON) -m http.server -b localhost -d _docs"

test-docs: docs ## open the site and the report in Chromium, and compile the LaTeX tables
	$(PYTEST) -m docs

test-install: .venv/has-tools ## install from a wheel and from git, and run the README's example
	$(PYTEST) -m install

test-oldest: .venv/has-tools ## run the tests on the oldest versions that pyproject.toml allows
	"$(BIN)/uv" venv --quiet --clear --python "$(BIN)/python" .venv-oldest
	"$(BIN)/uv" pip install --quiet -p .venv-oldest --resolution lowest-direct -e ".[dask]"
	"$(BIN)/uv" pip install --quiet -p .venv-oldest -e ".[notebooks,dev]"
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 .venv-oldest/bin/pytest -n auto --dist worksteal

bench: .venv/has-peers .venv-peer/has-peer ## time this package beside its peers
	PYTHONPATH=tests "$(BIN)/python" -m benchmarks --peer .venv-peer/bin/python

calibrate: .venv/has-peers ## repeat the simulations that the calibration guide shows
	PYTHONPATH=tests "$(BIN)/python" -m benchmarks.calibration

differential: .venv/has-tools ## compare thousands of random models with cross_val_score
	PYTHONPATH=tests "$(BIN)/python" -m benchmarks.differential

.venv/pyvenv.cfg .venv-peer/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
	  "Python 3.11 or later is needed. Name one, as in: make demo PYTHON=python3.12")'
	@$(PYTHON) -m venv --clear $(@D) || { rm -f $@; exit 1; }

.venv/has-library: pyproject.toml | .venv/pyvenv.cfg
	@echo "Installing the library into .venv. This happens once."
	@$(PIP) -e .
	@touch $@

.venv/has-tools: pyproject.toml | .venv/pyvenv.cfg
	@echo "Installing the notebook and test tools into .venv. This happens once."
	@$(PIP) -e ".[dask,notebooks,dev]"
	@touch $@ .venv/has-library

.venv/has-peers: pyproject.toml | .venv/pyvenv.cfg
	$(PIP) -e ".[dev,bench]"
	@touch $@ .venv/has-library

# The package of this name on PyPI is another project, so it gets an environment of its own.
.venv-peer/has-peer: | .venv-peer/pyvenv.cfg
	.venv-peer/bin/python -I -m pip install --quiet structural-fuzzing==0.4.0
	@touch $@
