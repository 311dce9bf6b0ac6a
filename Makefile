# Claude's tokens are counted exactly from Python 3.12; on 3.11 they are estimated.
PYTHON ?= $(shell for p in python3.12 python3.13 python3; do $$p -c '' 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin

.PHONY: run test test-live lint bench

run: .venv/.run
	@$(BIN)/python -m harness run $(ARGS)

test: .venv/.test
	$(BIN)/python -m pytest -n auto --maxprocesses 4

# BOTS=latest runs the newest release of each real bot, in place of the pinned one.
test-live: .venv/.test .venv/.live $(BIN)/uv
	$(BIN)/python -m tests.real.llama
	$(BIN)/python -m tests.real.install
	$(BIN)/python -m pytest -m live $(ARGS)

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

.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	@touch $@
