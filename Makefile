PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo install test test-all lint benchmark
.PRECIOUS: $(VENV)/.installed-%

demo: $(VENV)/.installed
	$(BIN)/lsss-dask demo

install: $(VENV)/.installed-dev

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n auto -m "not slow"

# Also the tests that start schedulers, workers, an S3 server and notebooks.
test-all: $(VENV)/.installed-dev
	$(BIN)/pytest -n auto

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy

benchmark: $(VENV)/.installed-benchmark
	$(BIN)/python benchmarks/speed

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet $(PIP_FLAGS) --editable .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet $(PIP_FLAGS) --editable ".[$*]"
	touch $@
