PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test benchmark

demo: .venv/demo.installed
	$(BIN)/python examples/seattle_weather.py build

test: .venv/test.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

benchmark: .venv/benchmark.installed
	$(BIN)/python -m benchmarks $(FAMILY)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# Dependency groups need pip 25.1.
.venv/%.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --quiet --editable . --group $*
	touch $@
