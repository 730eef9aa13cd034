# Every target does its own set-up. The Python that .python-version names is all that they need.
VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin
READY := .venv/ready
OLDEST := .venv/oldest
PYTEST := -m pytest --numprocesses auto --maxprocesses 8 --dist worksteal

.PHONY: demo test test-oldest lint benchmark pretrain python

demo: $(READY)
	$(BIN)/tabpfgen demo

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/python $(PYTEST)

test-oldest: $(OLDEST)/ready
	OMP_NUM_THREADS=1 $(OLDEST)/bin/python $(PYTEST)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: $(READY)
	$(BIN)/python -m benchmarks $(or $(OPTIONS),quick)

# On Linux, these settings keep freed memory and generated kernels from one step to the next.
pretrain: $(READY)
	MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=4000000000 MALLOC_TOP_PAD_=268435456 \
	GLIBC_TUNABLES=glibc.malloc.hugetlb=1 \
	ONEDNN_PRIMITIVE_CACHE_CAPACITY=30000 LRU_CACHE_CAPACITY=30000 \
	OMP_NUM_THREADS=1 $(BIN)/torchrun --standalone --nproc-per-node $(or $(WORKERS),2) \
	-m pretraining.train --output runs/first $(OPTIONS)

python:
	@$(PYTHON) -c "" 2>/dev/null || { \
	echo "$(PYTHON) was not found. Get Python $(VERSION) from https://www.python.org/downloads/"; \
	echo "or with 'uv python install $(VERSION)', or name yours: make PYTHON=/path/to/python"; \
	exit 1; } >&2

$(READY): pyproject.toml constraints.txt .python-version | python
	$(BIN)/python -V 2>/dev/null | grep -qxF "$$($(PYTHON) -V)" || $(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

$(OLDEST)/ready: pyproject.toml .python-version | python
	$(PYTHON) -m venv --clear $(OLDEST)
	$(OLDEST)/bin/pip install --quiet uv
	$(OLDEST)/bin/uv pip compile --quiet --resolution lowest-direct pyproject.toml -o $(OLDEST)/pins.txt
	$(OLDEST)/bin/uv pip install --quiet --python $(OLDEST) -c $(OLDEST)/pins.txt --editable ".[dev]"
	touch $@
