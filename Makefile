PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
ARGS ?=
LANES ?= 21

.PHONY: run test test-stress testbeds test-real test-install test-install-gate lint bench screenshots clean
.PHONY: test-contract accuracy testbeds-bookworm testbeds-trixie

run: $(VENV)/.run  ## open the dashboard; make run ARGS=--demo
	@$(BIN)/cluster-tui $(ARGS)

test: $(VENV)/.test  ## needs no scheduler and no root
	@$(BIN)/python -m compileall -q cluster_tui
	$(BIN)/pytest --numprocesses 4 --dist worksteal $(ARGS)

test-stress:  ## faults, huge and damaged input, and random keys
	$(MAKE) test ARGS='-m stress $(ARGS)'

testbeds:  ## installs their packages ahead of test-real, which would do it too
	tests/testbeds/packages.sh debootstrap
	$(MAKE) --no-print-directory --jobs 2 --output-sync testbeds-bookworm testbeds-trixie

testbeds-bookworm:
	tests/testbeds/packages.sh python3-venv openssh-server openssh-client tmux screen
	for name in slurm gridengine oar; do tests/testbeds/$$name.sh install || exit; done

testbeds-trixie:
	tests/testbeds/debian.sh trixie tests/testbeds/packages.sh python3-venv openssh-server openssh-client tmux screen
	tests/testbeds/debian.sh trixie tests/testbeds/slurm.sh install

# Every process in the namespace ends with the shell, which also reaps the daemons' orphans.
test-real: $(VENV)/.test  ## starts real schedulers; needs root on Debian 12
	unshare --pid --fork --kill-child --mount-proc bash -c '"$$@"; exit' bash \
		$(BIN)/pytest -m real -o testpaths=tests/real --numprocesses $(LANES) --dist loadgroup $(ARGS)

test-contract: $(VENV)/.test  ## on a running cluster, as yourself; see docs/testing.md
	CONTRACT_FOLDER='$(or $(FOLDER),$(error name a folder for the jobs, as in FOLDER=$$HOME/contract))' \
		CONTRACT_SOURCE='$(SOURCE)' CONTRACT_FLAGS='$(FLAGS)' \
		$(BIN)/pytest -m real -rsf tests/real/test_contract.py $(ARGS)

accuracy: $(VENV)/.test  ## the planner against real Slurm with limits; ARGS are the first and last seed
	unshare --pid --fork --kill-child --mount-proc bash -c '"$$@"; exit' bash \
		$(BIN)/python -m tests.accuracy $(ARGS)

test-install: $(VENV)/.test  ## needs micromamba and the network
	$(BIN)/pytest -m install tests/install $(ARGS)
	$(if $(ARGS),,$(BIN)/python -m tests.install.digest record)

test-install-gate: $(VENV)/.test  ## one install, or all of them if packaging has changed
	marks=$$($(BIN)/python -m tests.install.digest marks) && $(BIN)/pytest -m "$$marks" tests/install $(ARGS)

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
