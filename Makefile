PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test kernels lint install-check

demo: .venv/product
	$(BIN)/vqa-rmu score samples/bunny.mp4

# The tests fill every core already, where a library's spare threads would only spin.
test: .venv/tools
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --dist worksteal

# Or each of the tests' processes compiles them for itself.
kernels: .venv/tools
	$(BIN)/vqa-rmu score samples/bunny.mp4 --duration 1 --model accurate >/dev/null
	$(BIN)/vqa-rmu features samples/bunny.mp4 --duration 1 --features tlvqm,vbliinds,friquee,defects >/dev/null

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

install-check: .venv/tools
	bash .ci/check-install

.venv/product: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/tools: .venv/product
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
