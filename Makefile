PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint notebooks bench

demo: .venv/dev
	$(BIN)/talg mipll demo

test: .venv/dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

notebooks: .venv/dev
	$(BIN)/jupyter execute --timeout 600 notebooks/*.ipynb

bench: .venv/bench
	$(BIN)/python -m benchmarks.breadth
	$(BIN)/python -m benchmarks.layer
	$(BIN)/python -m benchmarks.grounding
	$(BIN)/python -m benchmarks.tables
	$(BIN)/python -m benchmarks.synthesis
	$(BIN)/python -m benchmarks.laws
	$(BIN)/python -m benchmarks.limits
	$(BIN)/python -m benchmarks.collage
	$(BIN)/python -m benchmarks.regular edsm
	$(BIN)/python -m benchmarks.regular completion
	$(BIN)/python -m benchmarks.regular search --strings 2499 --count 5
	$(BIN)/python -m benchmarks.miatt simulated
	$(BIN)/python -m benchmarks.miatt scale

.venv/dev: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

.venv/bench: .venv/dev
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[bench]"
	touch $@
