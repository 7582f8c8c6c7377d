PYTHON ?= python3
TORCH_INDEX ?=
BIN := .venv/bin
PIP := $(BIN)/pip install --constraint constraints.txt

.PHONY: demo test lint notebooks docs bench

demo: .venv/base
	$(BIN)/talg mipll demo

# Many tests start a process, which is much quicker from cached bytecode.
test: .venv/dev
	PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

notebooks: .venv/dev
	$(BIN)/jupyter execute --timeout 600 notebooks/*.ipynb

docs: .venv/docs
	$(BIN)/mkdocs build

bench: .venv/dev .venv/bench
	$(BIN)/python -m benchmarks.breadth
	$(BIN)/python -m benchmarks.layer
	$(BIN)/python -m benchmarks.grounding
	$(BIN)/python -m benchmarks.rules
	$(BIN)/python -m benchmarks.tables
	$(BIN)/python -m benchmarks.synthesis
	$(BIN)/python -m benchmarks.laws
	$(BIN)/python -m benchmarks.faults
	$(BIN)/python -m benchmarks.limits
	$(BIN)/python -m benchmarks.collage
	$(BIN)/python -m benchmarks.regular edsm
	$(BIN)/python -m benchmarks.regular completion
	$(BIN)/python -m benchmarks.regular search --strings 2499 --count 5
	$(BIN)/python -m benchmarks.miatt simulated
	$(BIN)/python -m benchmarks.miatt scale

.venv/torch: constraints.txt
	@echo "Setting up .venv, with torch first and then this library and what it depends on."
	$(PYTHON) -m venv .venv
ifeq ($(TORCH_INDEX),)
	@echo "Installing torch. On Linux its usual build brings some gigabytes of CUDA libraries."
	@echo "For a CPU build, stop now and set TORCH_INDEX to the CPU index that PyTorch's installation page gives."
endif
	$(PIP) torch $(if $(TORCH_INDEX),--index-url $(TORCH_INDEX))
	touch $@

.venv/base: .venv/torch pyproject.toml
	$(PIP) --editable .
	touch $@

.venv/dev .venv/docs .venv/bench: .venv/%: .venv/base
	$(PIP) --quiet --editable ".[$*]"
	touch $@
