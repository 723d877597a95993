PYTHON ?= python3
BIN := .venv/bin
PYTEST := --quiet --numprocesses auto --maxprocesses 4 --dist worksteal

.PHONY: install demo test test-floors lint docs pictures results benchmark

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/python -m experiments.figures.demo out/demo.jpg

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest $(PYTEST)

# The same tests, on the oldest version of each dependency that pyproject.toml allows.
test-floors: build/floors/installed
	OMP_NUM_THREADS=1 build/floors/bin/pytest $(PYTEST)

build/floors/installed: pyproject.toml
	$(PYTHON) -m venv build/floors
	build/floors/bin/pip install --quiet uv
	build/floors/bin/uv pip install --quiet --python build/floors --upgrade --resolution lowest-direct --editable '.[dev]'
	touch $@

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: install
	$(BIN)/pip install --quiet --editable '.[docs]'
	$(BIN)/python -m zensical build --clean --strict

# The pictures that show the shipped models' maps.
pictures: install
	$(BIN)/python -m experiments.figures.demo
	$(BIN)/python -m experiments.figures.applications
	$(BIN)/python -m experiments.figures.layers

results: install
	$(BIN)/pip install --quiet --editable '.[benchmark]'
	$(BIN)/python -m experiments.results
	$(BIN)/python -m experiments.figures.precision_recall --reuse
	$(BIN)/python -m experiments.figures.accuracy_and_time --reuse

benchmark: install
	$(BIN)/pip install --quiet --editable '.[benchmark]'
	$(BIN)/python -m experiments.benchmark
