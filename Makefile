PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo serve chromium test lint simulate bench soak pictures

demo: .venv/.product
	@$(BIN)/scorecards demo

# For phones too: make serve OPTIONS=--lan
serve: .venv/.web
	@$(BIN)/scorecards serve $(OPTIONS)

# The tests launch thousands of interpreters, and without bytecode each compiles the package anew.
# There are more workers than cores, because many tests only wait for a time limit.
test: .venv/.dev chromium
	$(BIN)/python -m compileall -q supervisor scorecards tests examples benchmarks
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 5 --maxschedchunk 2

# For the tests of the page. Where it cannot be installed so, they are skipped and say what to do.
chromium:
	@if ! command -v chromium >/dev/null && [ "$$(id -u)" = 0 ] && grep -qsx ID=debian /etc/os-release; \
	then apt-get update -qq && apt-get install -qq -y --no-install-recommends chromium fonts-dejavu-core; fi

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

pictures: .venv/.dev chromium
	$(BIN)/python docs/pictures.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.product: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/.%: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@
