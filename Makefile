PYTHON ?= python3
BIN := .venv/bin
SCRIPTS := experiments/report/page/scripts

.PHONY: quickstart test test-full lock

quickstart: .venv/installed
	$(BIN)/simcse train study=dropout scale=sample

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	DENO_NO_UPDATE_CHECK=1 $(BIN)/deno lint --quiet $(SCRIPTS)
	DENO_NO_UPDATE_CHECK=1 $(BIN)/deno fmt --quiet --check $(SCRIPTS)
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy
	$(BIN)/pytest -n 2 --dist loadfile

test-full: test
	$(BIN)/pytest -n 2 --dist worksteal -m slow

.venv/installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.lock --editable ".[dev]"
	touch $@

# Pin what .venv holds. A local version such as +cpu is dropped, so that each platform gets its own build of torch.
lock:
	$(BIN)/pip freeze --exclude-editable | sed 's/+.*//' | grep -viE '^(nvidia-|cuda-|triton)' > requirements.lock
