# Every target sets up .venv by itself. They need only Python 3.11 or later, and make.

PYTHON ?= python3
BIN := .venv/bin
# Each worker holds its own models and browser, so more than four gain little.
WORKERS ?= auto --maxprocesses 4

.PHONY: demo test versions lint dev

demo: .venv/installed
	@$(BIN)/cbr-xai demo

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest -n $(WORKERS) --dist loadfile

# The kernel, model, table and store tests on the lowest declared versions and on the newest Python.
versions: dev
	$(INSTALL) uv
	PATH="$(abspath $(BIN)):$$PATH" .ci/versions

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

dev: .venv/installed-dev

INSTALL = $(BIN)/pip install --quiet --disable-pip-version-check

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "cbr-xai needs Python 3.11 or later. Name one: make PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/installed
