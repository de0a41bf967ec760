PYTHON_VERSION := $(shell cat .python-version)
BIN := .venv/bin
WITH_TOOLS := build-slim,dev
VERSION_OF = -c 'import sys; print(*sys.version_info[:2], sep=".")' 2>/dev/null
# Only ready builds are taken, so that pip notices a missing one at once. The three exceptions have
# none, and the last two are pure Python.
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-warn-conflicts \
	--only-binary :all: --no-binary llama-cpp-python,docopt,jsonpath-rw
# Python keeps the bytecode of the modules that it imports, and most are never imported.
ifndef PYTHONDONTWRITEBYTECODE
PIP += --no-compile
endif
# These shorten llama.cpp's compile. wazn never loads its multimodal tools.
override CMAKE_ARGS += -DLLAVA_BUILD=OFF '-DCMAKE_PROJECT_llama.cpp_INCLUDE=$(CURDIR)/builder/llama/compile.cmake'
export CMAKE_ARGS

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

# An environment of another Python is made again.
ifneq ($(shell $(BIN)/python $(VERSION_OF)),$(PYTHON_VERSION))
.PHONY: .venv/pyvenv.cfg
endif

.venv/pyvenv.cfg:
	@for python in $(or $(PYTHON),python$(PYTHON_VERSION) python3 python "$$(uv python find --system $(PYTHON_VERSION) 2>/dev/null)"); do \
		if [ "$$("$$python" $(VERSION_OF))" = $(PYTHON_VERSION) ]; then \
			exec "$$python" -m venv --clear .venv; \
		fi; \
	done; \
	echo "wazn needs Python $(PYTHON_VERSION), and $(or $(PYTHON),what is on the PATH) is another version."; \
	echo "Get it with 'uv python install $(PYTHON_VERSION)' or 'pyenv install $(PYTHON_VERSION)', or from python.org."; \
	echo "If you have it, name it: make PYTHON=/path/to/python$(PYTHON_VERSION)"; \
	exit 1

# camel-tools declares torch, which its morphology never imports.
define install
	@command -v $(firstword $(CXX)) >/dev/null || { echo "wazn needs a C++ compiler: install g++, or name yours with CXX."; exit 1; }
	@command -v ssh-keygen >/dev/null || { echo "wazn signs its reports with ssh-keygen: install OpenSSH's client."; exit 1; }
	@echo "Installing. The first time, llama.cpp compiles for a few minutes."
	$(PIP) -e '.[$1]'
	$(PIP) --no-deps camel-tools==1.6.0
endef

.venv/.build: setup.cfg .venv/pyvenv.cfg
	$(call install,build-slim)
	@touch $@

.venv/.dev: setup.cfg .venv/pyvenv.cfg
	$(call install,$(WITH_TOOLS))
	@touch $@ .venv/.build
