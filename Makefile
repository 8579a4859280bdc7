PYTHON ?= python3
BIN := .venv/bin
FIXTURES := $(addprefix audio_fixtures/,order_status.wav refund_no_number.wav outage.wav)

.PHONY: demo test test-slow test-peers lint benchmark

demo: .venv/installed
	$(BIN)/ringfence call $(FIXTURES) --out reply.wav
	@echo "The agent's side of that call is in reply.wav. The traceback is the guard that was broken on purpose."
	$(BIN)/ringfence demo

test: .venv/installed-dev
	$(BIN)/python -m compileall -q core voice  # the tests start hundreds of processes
	$(BIN)/pytest -n 4 --dist worksteal -m 'not slow and not peers'

test-slow: .venv/installed-dev
	$(BIN)/pytest -n 3 --dist worksteal -m 'slow and not peers'

test-peers: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadfile -m peers

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

benchmark: .venv/installed-dev
	$(BIN)/pip install --quiet uv  # gives each peer an environment of its own
	$(BIN)/python -m benchmarks.side_by_side $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Ringfence needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed
