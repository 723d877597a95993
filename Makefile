PYTHON ?= python3
UV := build/uv/bin/uv
BIN := .venv/bin
INSTALL := $(UV) pip install --quiet --python .venv --compile-bytecode --editable

# The hub's client crashes on a timeout of more than 24 days, which an environment may set to mean none.
export HF_HUB_ETAG_TIMEOUT := 300

.PHONY: install demo test lint docs pictures results benchmark

install: .venv/installed

# Any Python will do for uv. It is called from elsewhere, as pyenv would insist on .python-version here.
$(UV):
	cd / && $(PYTHON) -m venv "$(CURDIR)/build/uv"
	build/uv/bin/python -m pip install --quiet uv

# uv finds or downloads the Python that .python-version names.
.venv/pyvenv.cfg: .python-version | $(UV)
	$(UV) venv --quiet --clear --seed .venv

.venv/installed: pyproject.toml .venv/pyvenv.cfg | $(UV)
	$(INSTALL) '.[dev]'
	touch $@

demo: install
	$(BIN)/python -m experiments.figures.demo out/demo.jpg

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: install
	$(INSTALL) '.[docs]'
	$(BIN)/python -m zensical build --clean --strict

# The pictures that show the shipped models' maps.
pictures: install
	$(BIN)/python -m experiments.figures.demo
	$(BIN)/python -m experiments.figures.applications
	$(BIN)/python -m experiments.figures.layers

results: install
	$(BIN)/python -m experiments.results
	$(BIN)/python -m experiments.figures.precision_recall --reuse
	$(BIN)/python -m experiments.figures.accuracy_and_time --reuse

benchmark: install
	$(BIN)/python -m experiments.benchmark
