PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint simulate bench soak pictures

demo: .venv/.product
	@$(BIN)/scorecards demo

# The tests launch thousands of interpreters, and without bytecode each compiles the package anew.
# There are more workers than cores, because many tests only wait for a time limit.
test: .venv/.dev
	$(BIN)/python -m compileall -q supervisor scorecards tests examples benchmarks
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 5 --maxschedchunk 2

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

simulate: .venv/.dev
	$(BIN)/python -m tests.simulation

bench: .venv/.bench
	$(BIN)/python -m benchmarks

soak: .venv/.product
	$(BIN)/python -m benchmarks.soak
	$(BIN)/python -m benchmarks.bank

pictures: .venv/.tui
	$(BIN)/python docs/pictures.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.product: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/.%: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@
