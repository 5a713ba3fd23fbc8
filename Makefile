PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint simulate bench soak pictures

demo: .venv/.product
	@$(BIN)/scorecards demo

test: .venv/.dev
	$(BIN)/pytest -n 2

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
