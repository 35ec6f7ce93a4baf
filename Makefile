PYTHON ?= python3
BIN := .venv/bin
LOWEST := torch==2.11.0 transformers==5.17.0 huggingface-hub==1.31.0
SCRIPTS := experiments/report/page/scripts

.PHONY: quickstart test test-full test-gpu test-lowest lock shipped settings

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

test-full: test test-lowest
	$(BIN)/pytest -n 2 --dist worksteal -m slow

test-gpu: .venv/installed
	SIMCSE_TEST_GPU=1 $(BIN)/pytest tests/test_cuda.py

# The tests that touch torch and transformers, with their lowest versions in front of those in .venv.
# pytest's plugins are not loaded unasked, since the newer Hub client declares one that the older lacks.
test-lowest: .venv/installed .venv/lowest/installed
	PYTHONPATH=$(CURDIR)/.venv/lowest $(BIN)/pytest --disable-plugin-autoload -p xdist -n 2 --dist loadfile \
		tests/simcse_core tests/augment tests/experiments/running tests/experiments/cli/test_doctor.py tests/test_portability.py

.venv/lowest/installed: Makefile .venv/installed
	rm -rf .venv/lowest
	$(BIN)/pip install --quiet --no-warn-conflicts --target .venv/lowest $(LOWEST)
	touch $@

.venv/installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.lock --editable ".[dev]"
	touch $@

# After a change to our code that leaves every result as it was. If results change, raise RESULT_VERSION too.
shipped: .venv/installed
	$(BIN)/python -c "from simcse_core import shipped; shipped.LIST.write_text(shipped.list_as_it_should_be())"

# After a change to conf/ or to the schema.
settings: .venv/installed
	$(BIN)/python -m experiments.config.reference

# Pin what .venv holds. A local version such as +cpu is dropped, so that each platform gets its own build of torch.
lock:
	$(BIN)/pip freeze --exclude-editable | sed 's/+.*//' | grep -viE '^(nvidia-|cuda-|triton)' > requirements.lock
