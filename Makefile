PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-quick lint install

demo: install
	$(BIN)/feedaudit demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

# Two workers to a core, since many of these tests wait for a phone's clock.
test-quick: install
	$(BIN)/pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder -m 'not (heavy or slow)'

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "feedaudit needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q agents classifiers farm feedaudit stats
	touch $@
