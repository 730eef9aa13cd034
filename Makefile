# Every target does its own set-up. Python 3.11 or later is all that they need.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: demo test lint benchmark pretrain

demo: $(READY)
	$(BIN)/tabpfgen demo

test: $(READY)
	$(BIN)/pytest

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: $(READY)
	$(if $(DATA),,$(error Name the folder of tables: make benchmark DATA=FOLDER))
	$(BIN)/python -m benchmarks.resampling balance --data-dir $(DATA)
	$(BIN)/python -m benchmarks.resampling augment --data-dir $(DATA)
	$(BIN)/python -m benchmarks.replacing replace --data-dir $(DATA)
	$(BIN)/python -m benchmarks.imputing impute --data-dir $(DATA) --seeds 1
	$(BIN)/python -m benchmarks.transfer transfer --data-dir $(DATA)
	$(BIN)/python -m benchmarks.summaries summarize --data-dir $(DATA)

# On Linux, these settings keep freed memory and generated kernels from one step to the next.
pretrain: $(READY)
	MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=4000000000 MALLOC_TOP_PAD_=268435456 \
	GLIBC_TUNABLES=glibc.malloc.hugetlb=1 \
	ONEDNN_PRIMITIVE_CACHE_CAPACITY=30000 LRU_CACHE_CAPACITY=30000 \
	$(BIN)/python -m pretraining.train --output runs/first $(OPTIONS)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
