PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# llama.cpp's multimodal tools take minutes to compile, and wazn doesn't use them.
export CMAKE_ARGS ?= -DLLAVA_BUILD=OFF

.PHONY: quickstart test lint bench

quickstart: quickstart/pos.h5 | .venv/.build
	$(BIN)/audit run $< -o quickstart/report-$$(date +%Y%m%d-%H%M%S)

quickstart/pos.h5: | .venv/.build
	$(BIN)/wazn build pos --model google-bert/bert-base-multilingual-cased -o $@

# There is a worker for each processor, so the libraries' own threads would only compete. And glibc
# is to keep freed memory, which the many small solves would otherwise fetch again and again.
test: .venv/.dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=134217728 \
		$(BIN)/python -m pytest -n auto --dist loadfile --no-loadscope-reorder

# mypy and import-linter can't follow package_dir, so they see the checkout through a link.
lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	links=$$(mktemp -d) && trap 'rm -r "$$links"' EXIT && ln -s "$(CURDIR)" "$$links/wazn" && \
	cd "$$links" && export PYTHONPATH="$$links" && \
	"$(CURDIR)/$(BIN)/mypy" --config-file wazn/setup.cfg --cache-dir wazn/.mypy_cache \
		$(foreach part,audit builder lexicon packages reports,-p wazn.$(part)) && \
	"$(CURDIR)/$(BIN)/lint-imports" --no-logo --no-cache wazn/setup.cfg

# These two variables would hold both sides of a comparison to an old BLAS kernel.
bench: .venv/.dev
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "wazn needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

# camel-tools declares torch, which its morphology never imports.
.venv/.build: setup.cfg | $(BIN)/python
	@echo "Installing. The first time, llama.cpp compiles for about five minutes."
	$(PIP) --no-warn-conflicts -e '.[build-slim]'
	$(PIP) --no-deps camel-tools==1.6.0
	touch $@

.venv/.dev: .venv/.build
	$(PIP) --no-warn-conflicts -e '.[dev]'
	touch $@
