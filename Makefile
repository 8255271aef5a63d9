# Needs Python 3.11 or later, Rust and make. Everything else goes into $(VENV).
PYTHON ?= python3
VENV ?= .venv
RACE ?= race
BIN := $(VENV)/bin
ACTIVE := VIRTUAL_ENV="$(abspath $(VENV))" PATH="$(abspath $(BIN)):$$PATH"

.PHONY: demo test stress package lint format bench fuzz build

demo: build
	$(BIN)/python examples/demo.py

test: build $(VENV)/has-test $(VENV)/has-lint
	cargo test --locked --package hedgerow
	$(BIN)/python -m mypy.stubtest hedgerow._core --allowlist tests/stub_only.txt
	$(ACTIVE) pytest --numprocesses 2 --dist loadfile

# The properties at a hundred times their examples, with the kernels' assertions on.
stress: $(VENV)/has-build $(VENV)/has-test
	$(ACTIVE) maturin develop --profile checked --locked
	$(ACTIVE) OMP_NUM_THREADS=1 HYPOTHESIS_EXAMPLES=10000 pytest -m hypothesis --numprocesses 2

# Needs python3.14t and actionlint on the path.
package: $(VENV)/has-build
	$(ACTIVE) python tests/package.py

lint: $(VENV)/has-lint $(VENV)/has-test
	cargo fmt --check
	$(ACTIVE) cargo clippy --locked --all-targets -- --deny warnings
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy

format: $(VENV)/has-lint
	cargo fmt
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

bench: build $(VENV)/has-bench
	$(BIN)/python benches/$(RACE).py $(ARGS)

build: $(VENV)/has-build
	$(ACTIVE) maturin develop --release --locked

# Needs nightly Rust, cargo-fuzz and a C++ compiler. SEEDS are folders of more model files.
fuzz:
	mkdir -p target/corpus
	CARGO_PROFILE_RELEASE_LTO=false cargo +nightly fuzz run --fuzz-dir rust/fuzz --features fuzzer load \
		target/corpus tests/foreign $(wildcard tests/released/*) $(SEEDS) -- -max_total_time=300 -timeout=5

# Installs one of pyproject.toml's dependency groups.
$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --upgrade 'pip>=25.1'
	$(BIN)/pip install --quiet --group $*
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
