# The Python of .python-version, or else a later one. Choose another with: make PYTHON=PATH demo
# The later ones are asked from /, since here pyenv would insist on that file's version.
WANTED := $(shell cat .python-version)
SAY_PATH := -c 'import sys; sys.version_info >= (3, 14) and print(sys.executable)' 2>/dev/null
PYTHON ?= $(shell { python$(WANTED) $(SAY_PATH); cd /; python3 $(SAY_PATH); python3.15 $(SAY_PATH); } | head -n 1)
BIN := .venv/bin

.PHONY: demo test test-slow lint test-install test-cluster test-encoders test-gpu bench

demo: .venv/demo.installed
	@$(BIN)/duibi sweep demo
	@echo "Open the MLflow UI with: $(BIN)/duibi ui"

test: .venv/dev.installed
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m 'not slow'

test-slow: .venv/dev.installed
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m slow

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-install: .venv/dev.installed
	$(BIN)/pytest tests/install

# Needs root, and Debian's slurmctld, slurmd, slurm-client, munge and postgresql; and SeaweedFS's weed.
test-cluster: .venv/dev.installed
	$(BIN)/pytest tests/cluster

test-encoders: .venv/dev.installed
	$(BIN)/pytest --numprocesses 2 tests/checkpoints

# Uses the active environment if it has duibi and pytest, as that may hold the torch for your card.
IS_ACTIVE := $(shell command -v duibi >/dev/null && command -v pytest)
test-gpu: $(if $(IS_ACTIVE),,.venv/dev.installed)
	$(if $(IS_ACTIVE),python3,$(BIN)/python) tests/gpu

bench: .venv/dev.installed
	$(BIN)/python experiments/benchmarks/speed $(RACES)

$(BIN)/python:
	$(if $(PYTHON),,$(error duibi needs Python $(WANTED) or later, and none was found))
	"$(PYTHON)" -m venv .venv

.venv/%.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(if $(shell $(BIN)/python $(SAY_PATH)),,$(error .venv has a Python before $(WANTED). Delete it))
	@echo "Installing into .venv; the first time takes a few minutes."
	@$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[$*]'
	@touch $@
