PYTHON ?= python3
BIN := .venv/bin
LOWEST := build/lowest
# Between them they call every library, and they start no browser.
QUICK_TESTS := tests/domain tests/sources tests/evidence tests/export tests/fetch \
	tests/directory/test_store.py tests/web/test_api.py
# Without compiled bytecode every command starts about three times slower.
export UV_COMPILE_BYTECODE := 1

.PHONY: run test lint check-install check-pandas check-lowest setup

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

check-lowest: setup
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip compile --quiet --python $(LOWEST) --resolution lowest-direct --all-extras \
		--output-file $(LOWEST)/versions.txt pyproject.toml
	UV_COMPILE_BYTECODE=0 $(BIN)/uv pip install --quiet --python $(LOWEST) \
		--requirements $(LOWEST)/versions.txt --group dev --editable .
	$(LOWEST)/bin/pytest -n 2 $(QUICK_TESTS)

setup: .venv/.synced

.venv/.synced: pyproject.toml uv.lock | $(BIN)/uv
	$(BIN)/uv sync --quiet --frozen --inexact --all-extras --python $(BIN)/python
	touch $@

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
