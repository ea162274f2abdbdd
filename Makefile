# The first Python that duibi supports. Choose another with: make PYTHON=python3.12 demo
PYTHON ?= $(shell for p in python3 python3.13 python3.12 python3.11; do \
	$$p -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' 2>/dev/null \
	&& echo $$p && break; done)
BIN := .venv/bin

.PHONY: demo test lint test-install test-cluster bench

demo: .venv/demo.installed
	@$(BIN)/duibi sweep demo
	@echo "Open the MLflow UI with: $(BIN)/duibi ui"

test: .venv/dev.installed
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-install: .venv/dev.installed
	$(BIN)/pytest tests/install

# Needs root, and Debian's slurmctld, slurmd, slurm-client, munge and postgresql.
test-cluster: .venv/dev.installed
	$(BIN)/pytest tests/cluster

bench: .venv/dev.installed
	$(BIN)/python experiments/benchmarks/speed $(RACES)

$(BIN)/python:
	$(if $(PYTHON),,$(error duibi needs Python 3.11, 3.12 or 3.13, and none was found))
	$(PYTHON) -m venv .venv

.venv/%.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv; the first time takes a few minutes."
	@$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[$*]'
	@touch $@
