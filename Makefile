# Every target makes the virtual environment, and installs ngspice if it is missing.
PYTHON ?= $(shell command -v python3.15 || echo python3)
VENV ?= .venv
BIN := $(VENV)/bin
export PATH := $(PATH):$(abspath $(VENV))/ngspice/bin

.PHONY: demo test test-long bench claims netlists picture setup

demo: setup
	$(BIN)/analogbss demo -o analogbss-demo

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not long"

test-long: setup
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m long

bench: setup $(VENV)/baselines
	$(BIN)/python -m benchmarks $(PARTS)

claims: setup $(VENV)/baselines
	$(BIN)/python -m benchmarks.claims

netlists: setup
	$(BIN)/python -m scripts.build_netlists

picture: setup
	$(BIN)/python -m scripts.draw_picture

# pip leaves an editable install without bytecode, and Python may have been told not to write any.
setup: $(VENV)/installed
	@$(BIN)/python -m compileall -q analogbss
	@sh scripts/install-ngspice.sh $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 15) or sys.exit("analogbss needs Python 3.15 or newer: make PYTHON=python3.15")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

$(VENV)/baselines: $(VENV)/installed
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[bench]'
	touch $@
