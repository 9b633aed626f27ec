PYTHON ?= python3
BIN := .venv/bin
# Without compiled bytecode every command starts about three times slower.
export UV_COMPILE_BYTECODE := 1

.PHONY: run test lint check-install check-pandas setup

run: setup
	$(BIN)/postos build examples --workspace build/example
	$(BIN)/postos near --lat -15.60 --lon -56.10 --radius 1500 --workspace build/example

test: lint
	$(BIN)/pytest -n 2

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-install: setup
	$(BIN)/python scripts/check_install.py

check-pandas: setup
	$(BIN)/uv run --no-sync --with pandas python -m pytest tests/test_manual.py -k pandas

setup: .venv/.synced

.venv/.synced: pyproject.toml uv.lock | $(BIN)/uv
	$(BIN)/uv sync --quiet --frozen --inexact --all-extras --python $(BIN)/python
	touch $@

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
