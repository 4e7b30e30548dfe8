# Each target sets up what it needs in .venv, with no root. Only test-real, test-clients and bench start a scheduler.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
OLDEST_VENV ?= .venv-oldest

.PHONY: demo test test-oldest test-real test-clients bench lint bytecode clean

demo: $(VENV)/.installed
	rm -rf .demo
	$(BIN)/wmlite --state .demo --config etc/demo/config.toml run etc/demo/jobs.jsonl
	@echo "Primes that each job counted:" $$(cat .demo/jobs/0/*/primes.txt)

test: $(VENV)/.installed-test bytecode
	$(BIN)/pytest -n 3 --dist worksteal

test-oldest: $(OLDEST_VENV)/.installed-oldest bytecode
	$(OLDEST_VENV)/bin/pytest -n 3 --dist worksteal

test-real: $(VENV)/.installed-test $(VENV)/.installed-peer bytecode
	for program in tests/pools/*; do $$program install || exit; done
	$(BIN)/pytest -m 'real or long' -n 3 --dist loadfile --ignore-glob='*_conformance.py' $(PYTEST_FLAGS)
	tests/in-own-network $(BIN)/pytest -m wmcore -n 2 --dist loadfile $(PYTEST_FLAGS)
	tests/as-ordinary-user $(BIN)/pytest -m '' -n 4 --dist loadfile -p no:cacheprovider \
		tests/plugins/*/*_conformance.py $(PYTEST_FLAGS)

# CLIENTS names some of those in tests/clients/install.py. Each gets an environment of its own, in .venv-clients.
test-clients: $(VENV)/.installed-test bytecode
	tests/pools/condor-pool install
	$(BIN)/python -m tests.clients.install $(CLIENTS)
	CLIENTS='$(CLIENTS)' tests/in-own-network $(BIN)/pytest -m client -n 2 tests/clients $(PYTEST_FLAGS)

bench: $(VENV)/.installed-test $(VENV)/.installed-peer bytecode
	for pool in tests/pools/*-pool; do $$pool install || exit; done
	$(BIN)/python -m benchmarks.backlog
	tests/in-own-network $(BIN)/python -m benchmarks.schedd
	tests/in-own-network $(BIN)/python -m benchmarks.wmagent
	$(BIN)/python -m benchmarks.event_log
	$(BIN)/python -m benchmarks.shim
	$(BIN)/python -m benchmarks.dependencies
	$(BIN)/python -m benchmarks.forecast
	$(BIN)/pip install --quiet --disable-pip-version-check psij-python
	$(BIN)/python -m benchmarks.slurm

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Under PYTHONDONTWRITEBYTECODE, each of the many commands that are started would compile the package again.
bytecode: | $(BIN)/pip
	$(BIN)/python -m compileall -q wmcore_lite plugins

clean:
	rm -rf $(VENV) $(OLDEST_VENV) .venv-clients .demo build dist

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.installed-%: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@

# The oldest HTCondor bindings that setup.cfg allows, in their latest patch release.
$(OLDEST_VENV)/.installed-oldest: setup.cfg
	$(PYTHON) -m venv $(OLDEST_VENV)
	$(OLDEST_VENV)/bin/pip install --quiet --disable-pip-version-check --editable '.[test]' 'htcondor==24.0.*'
	@touch $@

# WMAgent, to run under and to compare with. The components that we start need few of its many dependencies.
$(VENV)/.installed-peer: Makefile | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --no-warn-conflicts \
		future 'SQLAlchemy~=1.4.54' pymysql httplib2 pycurl psutil PyJWT python-ptrace
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps wmcore==2.4.5.9 wmcoredb==0.9.3
	# It brings a wmagent-resource-control of its own, which has just replaced ours.
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --force-reinstall --editable .
	@touch $@
