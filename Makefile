PYTHON ?= python3
BIN := .venv/bin
# Two workers to each of two cores, since many tests wait for Ray or for a phone's clock.
WORKERS := --numprocesses 4 --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-quick lint install

demo: install
	$(BIN)/feedaudit demo

test: install
	$(BIN)/pytest $(WORKERS)

test-quick: install
	$(BIN)/pytest $(WORKERS) -m 'not (heavy or slow)'

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15) and "feedaudit needs Python 3.11 to 3.14: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --no-compile --constraint constraints.txt --editable '.[dev]'
	@# pip would compile on one core, and the libraries' own tests too. A few files need a newer Python.
	$(BIN)/python -m compileall -qq -j 0 -x /tests/ .venv/lib 2>/dev/null || true
	$(BIN)/python -m compileall -q agents classifiers farm feedaudit stats
	touch $@
