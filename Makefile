PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
TOOLS := $(CURDIR)/.tools

.PHONY: demo lint test test-system test-gpu

demo: $(READY)
	$(BIN)/shiwake demo

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p shiwake
	$(BIN)/lint-imports --no-cache

test: $(READY)
	$(BIN)/pytest --ignore=tests/system --ignore=tests/gpu

test-system: $(READY) $(TOOLS)/bin/weed
	PATH="$(TOOLS)/bin:$$PATH" $(BIN)/pytest tests/system

# For a GPU machine's own Python, which needs the libraries that lib/ imports, pytest and no network.
test-gpu:
	PYTHONPATH=src $(if $(wildcard $(READY)),$(BIN)/python,$(PYTHON)) -m pytest --confcutdir=tests/gpu tests/gpu

$(READY): pyproject.toml constraints.txt
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

$(TOOLS)/bin/weed:
	micromamba create --yes --quiet --prefix $(TOOLS) --channel conda-forge seaweedfs
