PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
ARGS ?=

.PHONY: run test test-stress test-real test-install lint bench screenshots clean

run: $(VENV)/.run  ## open the dashboard; make run ARGS=--demo
	@$(BIN)/cluster-tui $(ARGS)

test: $(VENV)/.test  ## needs no scheduler and no root
	@$(BIN)/python -m compileall -q cluster_tui
	$(BIN)/pytest --numprocesses 4 --dist worksteal $(ARGS)

test-stress:  ## faults, huge and damaged input, and random keys
	$(MAKE) test ARGS='-m stress $(ARGS)'

test-real: $(VENV)/.test  ## starts real schedulers; needs root on Debian 12
	$(BIN)/pytest -m real $(ARGS)

test-install: $(VENV)/.test  ## needs micromamba and the network
	$(BIN)/pytest -m install $(ARGS)

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.test $(VENV)/.bench
	$(BIN)/python -m compileall -q cluster_tui
	$(BIN)/python -m tests.bench $(ARGS)

screenshots: $(VENV)/.test
	$(BIN)/python -m tests.screenshots

clean:
	rm -rf $(VENV) .pytest_cache .mypy_cache .ruff_cache .import_linter_cache

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"Python 3.11 or later is needed: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@
