PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test lint bench

demo: .venv/installed
	$(BIN)/spiketail --demo

test: .venv/installed-dev
	$(BIN)/pytest -q

# Needs root and the packages that docs/clusters.md lists. record-slurm also rewrites tests/slurm_recording.json.
.PHONY: test-slurm record-slurm
test-slurm record-slurm: .venv/installed-dev
	REAL_SLURM=$(@:-slurm=) $(BIN)/pytest -v tests/test_real_slurm.py

# Also needs py-spy on PATH, and TORCH_PYTHON: an interpreter that has torch. SEED picks the ranks and steps,
# and LAUNCHERS other launchers from tests/real_faults.py.
.PHONY: test-faults
test-faults: .venv/installed-dev
	TORCH_PYTHON=$${TORCH_PYTHON:?name a Python that has torch} $(BIN)/pytest -vs tests/test_real_faults.py

.PHONY: fuzz
fuzz: .venv/installed-dev
	$(BIN)/pip install --quiet atheris
	cd tests && ../$(BIN)/python fuzz_parsers.py ../build/corpus -max_len=1500 -max_total_time=600 -artifact_prefix=../build/

.PHONY: screenshot
screenshot: .venv/installed
	$(BIN)/python docs/screenshot.py

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --prefer-binary --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --prefer-binary --editable '.[dev]'
	touch $@ .venv/installed
