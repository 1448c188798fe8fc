PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test setup lint lock

run: setup
	@$(BIN)/python -m engine $(ARGS)

# Three processes fill two cores, since many tests wait for Ray or a stand-in.
test: setup
	$(BIN)/python -m pytest -q -n 3 --dist worksteal $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "armsweep needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

# After a change to the dependencies in pyproject.toml. It needs uv.
lock:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --no-annotate --no-header --quiet -o constraints.txt
