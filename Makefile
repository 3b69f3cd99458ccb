# Every target first makes sure that .venv holds requirements.txt and cbc.
# To choose the interpreter that creates it: make book PYTHON=python3.15

VENV := .venv
PEER_VENV := .venv-peers
ifeq ($(OS),Windows_NT)
PYTHON ?= python
SCRIPTS := Scripts
else
PYTHON ?= python3
SCRIPTS := bin
endif
PEER_PYTHON ?= python3.14
BIN := $(VENV)/$(SCRIPTS)
PIP_INSTALL := -m pip install --quiet --only-binary :all:
IS_SUPPORTED := -c "import sys; sys.exit(sys.version_info < (3, 15))"
INSTALLED := $(VENV)/installed
NOTEBOOKS ?= $(sort $(wildcard book/[0-9][0-9]-*.ipynb))
LAB ?= book
export JUPYTER_CONFIG_PATH := $(CURDIR)/book/.jupyter

.PHONY: book test lab lint refresh settings-test seeds browser-test bench accuracy peers
.PHONY: setup pins check-venv

# Run every notebook afresh and build _build/html/index.html.
book: setup
	$(BIN)/jupyter-book clean --all .
	$(BIN)/jupyter-book build --warningiserror --keep-going .

# Check that the notebooks still give their stored outputs, and run the tests.
# Each file stays in one process, and the long ones go first.
test: setup
	$(BIN)/pytest -n auto --dist loadfile --no-loadscope-reorder --nbval $(NOTEBOOKS) cbc tests

# JupyterLab draws stored slider charts only in notebooks that are marked as trusted.
lab: setup
	$(BIN)/jupyter-trust $(NOTEBOOKS)
	$(BIN)/jupyter-lab $(LAB) --LabApp.app_settings_dir="$(JUPYTER_CONFIG_PATH)"

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Store new outputs, and their verdicts in Conclusions. For one: make refresh NOTEBOOKS=book/01-costs.ipynb
refresh: export TQDM_DISABLE := 1
refresh: setup
	$(BIN)/jupyter-nbconvert --execute --inplace --coalesce-streams \
		--ExecutePreprocessor.record_timing=False $(NOTEBOOKS)
	cd book && "$(CURDIR)/$(BIN)/python" -m bookkit.conclusions

# Run every chapter at the other settings in tests/book/settings.
settings-test: setup
	$(BIN)/pytest -n auto -m settings tests/book

# Rerun the chapters on two more seeds, and list each verdict that changes.
seeds: setup
	cd book && "$(CURDIR)/$(BIN)/python" -m bookkit.conclusions --seeds

# Open the pages that `make book` built, in the Chromium or Chrome on PATH.
browser-test: $(INSTALLED)
	$(BIN)/pytest tests/book/browser

bench: peers
	$(BIN)/python -m benchmarks.speed

accuracy: peers
	$(BIN)/python -m benchmarks.accuracy

# dcurves is pure Python, but its metadata ends at Python 3.13.
peers: $(PEER_VENV)/installed setup
	$(BIN)/python $(PIP_INSTALL) --ignore-requires-python -c requirements.txt -r benchmarks/requirements.txt

# Install, and compile the kernels that are not in the cache.
setup: $(INSTALLED)
	$(BIN)/python -m cbc.precompile

# Pin the latest release of each library. Needs uv on PATH.
pins:
	uv pip compile pyproject.toml --group dev --universal --upgrade --only-binary :all: --quiet \
		--no-annotate --custom-compile-command "make pins" --output-file requirements.txt

$(INSTALLED): requirements.txt pyproject.toml | check-venv
	$(BIN)/python $(PIP_INSTALL) -r requirements.txt
	$(BIN)/python $(PIP_INSTALL) --no-deps --editable .
	touch $@

check-venv: | $(VENV)/pyvenv.cfg
	@$(BIN)/python $(IS_SUPPORTED) 2>/dev/null || \
		{ echo "$(VENV) does not run Python 3.15 or later: delete it, and run make again." >&2; exit 1; }

$(VENV)/pyvenv.cfg:
	@$(PYTHON) $(IS_SUPPORTED) 2>/dev/null || \
		{ echo "$(PYTHON) is not Python 3.15 or later: install that, and run make PYTHON=python3.15." >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(PEER_VENV)/installed: requirements.txt benchmarks/isolated/requirements.txt
	@$(PEER_PYTHON) -c "import sys; sys.exit(sys.version_info[:2] != (3, 14))" 2>/dev/null || \
		{ echo "CatBoost and empulse need Python 3.14: install it, and set PEER_PYTHON to its path." >&2; exit 1; }
	$(PEER_PYTHON) -m venv --clear $(PEER_VENV)
	$(PEER_VENV)/$(SCRIPTS)/python $(PIP_INSTALL) -c requirements.txt -r benchmarks/isolated/requirements.txt
	touch $@
