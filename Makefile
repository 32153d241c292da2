PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
READY := .venv/.ready
TOOLS := $(CURDIR)/.tools
TOOL_LIST := docker-compose etcd kubernetes-client kubernetes-server seaweedfs
# Named after the list, so that a change to it installs again.
TOOLS_READY := $(TOOLS)/.ready-$(firstword $(shell echo '$(TOOL_LIST)' | cksum))

.PHONY: demo lint test test-system test-gpu

demo: $(READY)
	$(BIN)/shiwake demo

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p shiwake
	$(BIN)/lint-imports --no-cache

test: $(READY)
	$(BIN)/pytest --numprocesses=logical --maxprocesses=4 --dist=loadfile --ignore=tests/system --ignore=tests/gpu

test-system: $(READY) $(TOOLS_READY)
	PATH="$(TOOLS)/bin:$$PATH" $(BIN)/pytest tests/system

# For a GPU machine's own Python (3.12 or later), which needs pytest and the libraries that lib/ imports.
test-gpu: PYTHON = python3
test-gpu:
	PYTHONPATH=src $(if $(wildcard $(READY)),$(BIN)/python,$(PYTHON)) -m pytest --confcutdir=tests/gpu tests/gpu

$(READY): pyproject.toml constraints.txt .python-version
	grep -qs "^version = $$(cat .python-version)\." .venv/pyvenv.cfg || $(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

$(TOOLS_READY):
	rm -rf "$(TOOLS)"
	micromamba create --yes --quiet --prefix "$(TOOLS)" --channel conda-forge $(TOOL_LIST)
	touch $@
