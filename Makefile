# Claude's tokens are counted exactly from Python 3.12; on 3.11 they are estimated.
PYTHON ?= $(shell for p in python3.12 python3.13 python3; do $$p -c '' 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin

.PHONY: run test test-live lint bench llama bots

run: .venv/.run
	@$(BIN)/python -m harness run $(ARGS)

# Many tests start a process, which would compile the SDKs anew if no bytecode were kept.
test: .venv/.test
	PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal

# BOTS=latest runs the newest release of each real bot, in place of the pinned one.
test-live: .venv/.test .venv/.live
	@$(MAKE) --no-print-directory --jobs 2 llama bots
	$(BIN)/python -m pytest -m live -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder $(ARGS)

llama: .venv/.live
	$(BIN)/python -m tests.real.llama

bots: $(BIN)/uv
	$(BIN)/python -m tests.real.install

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.bench
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

$(BIN)/uv: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv

.venv/.run: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

# uv is several times faster than pip. It compiles nothing ahead, which would skew a benchmark.
.venv/.%: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python .venv $(if $(filter bench,$*),--compile-bytecode) --editable '.[$*]'
	@touch $@
