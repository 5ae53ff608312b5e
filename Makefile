PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test docs benchmark test-lowest

demo: .venv/demo.installed
	$(BIN)/python examples/seattle_weather.py build

test: .venv/test.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

docs: .venv/docs.installed
	$(BIN)/python docs/build.py

# The tests again, with the lowest versions that pyproject.toml allows.
test-lowest: | $(BIN)/pip
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --seed build/lowest
	$(BIN)/uv pip compile --quiet --all-extras --resolution lowest-direct --no-deps pyproject.toml > build/lowest/pins.txt
	build/lowest/bin/python -m pip install --quiet --editable . --group test --constraint build/lowest/pins.txt
	build/lowest/bin/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

benchmark: .venv/benchmark.installed
	$(BIN)/python -m benchmarks $(FAMILY)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# Dependency groups need pip 25.1.
.venv/%.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --quiet --editable . --group $*
	touch $@
