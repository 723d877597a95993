name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

# Each job starts from the Python that users have, and uv gets the one that .python-version names.
jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
      - run: .ci/run

  other-systems:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: windows-latest, bin: Scripts }
          - { os: macos-latest, bin: bin }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 15
    env:
      BIN: ${{ matrix.bin }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
      - name: The README's commands for a system without make
        run: |
          python -m venv build/uv
          "build/uv/$BIN/python" -m pip install uv
          "build/uv/$BIN/uv" venv --clear --seed .venv
          "build/uv/$BIN/uv" pip install --python .venv --editable ".[dev]"
          ".venv/$BIN/python" -m experiments.figures.demo out/demo.jpg
      - name: Stored files, exports, workers and the examples in the docs
        run: |
          ".venv/$BIN/python" -m pytest tests/release tests/test_exporting.py tests/lightning/test_workers.py tests/test_docs.py
