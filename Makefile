PYTHON ?= python3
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

# For a GPU machine's own Python, which needs the libraries that lib/ imports, pytest and no network.
test-gpu:
	PYTHONPATH=src $(if $(wildcard $(READY)),$(BIN)/python,$(PYTHON)) -m pytest --confcutdir=tests/gpu tests/gpu

$(READY): pyproject.toml constraints.txt
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

$(TOOLS_READY):
	rm -rf "$(TOOLS)"
	micromamba create --yes --quiet --prefix "$(TOOLS)" --channel conda-forge $(TOOL_LIST)
	touch $@
