# Each target first installs what it needs and the machine lacks: see scripts/setup.sh.
#
#   make demo     build, run the main job on the GPU or else the CPU, check it and time it
#   make test     build and run the tests; ARGS go to pytest
#   make bench    time matfuse beside its peers; ARGS go to `python -m bench`
#   make figures  rewrite the manual's tables and charts from docs/figures/*.json
#   make operations  rewrite the stubs and the table that are made from the registry
#   make lint     clang-format, clang-tidy, ruff and mypy
#   make format   apply clang-format and ruff

PYTHON ?= python3
BUILD ?= build
JOBS ?= $(shell nproc)
export PYTHON

python := $(CURDIR)/.venv/bin/python
run := PYTHONPATH=$(CURDIR)/python MATFUSE_BUILD_DIR=$(abspath $(BUILD)) $(python)
# A tool is in .venv, unless the Python that made .venv has it already.
with_tools = PATH="$(CURDIR)/.venv/bin:$$($(PYTHON) -c 'import sysconfig as s; print(s.get_path("scripts"))'):$$PATH"

source_folders := $(wildcard bench cli examples include python src tests)
native_sources = $(shell find $(source_folders) -regextype egrep -regex '.*\.(c|h|cpp|hpp|cu|cuh)')
tidy_sources = $(shell find $(wildcard cli python src) -name '*.cpp')
has_gtest = $(shell echo '\#include <gtest/gtest.h>' | $(CXX) -x c++ -E - >/dev/null 2>&1 && echo ON || echo OFF)

.PHONY: demo test bench figures operations lint format build configure clean

demo: build
	$(run) examples/demo.py

test: CPP_TESTS = $(has_gtest)
test: .venv/test.ready build
	ctest --test-dir $(BUILD) --output-on-failure
	$(run) -m pytest -q -n $(JOBS) --dist worksteal $(ARGS)

bench: build
	$(run) -m bench $(ARGS)

figures: .venv/test.ready
	$(python) -m bench.figures

operations: build
	$(run) scripts/describe_operations.py

lint: .venv/lint.ready configure
	$(python) -m ruff check
	$(python) -m ruff format --check
	$(python) -m mypy
	@echo clang-format; $(with_tools) clang-format --dry-run --Werror $(native_sources)
	@echo clang-tidy; $(with_tools) $(python) scripts/batches.py tidy $(BUILD) $(JOBS) $(tidy_sources)

format: .venv/lint.ready
	$(python) -m ruff format
	@echo clang-format; $(with_tools) clang-format -i $(native_sources)

build: configure
	cmake --build $(BUILD) -j $(JOBS)

configure: .venv/build.ready
	cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DMATFUSE_PYTHON=ON \
	  -DPython_EXECUTABLE=$(python) $(if $(CPP_TESTS),-DMATFUSE_TESTS=$(CPP_TESTS)) \
	  -DCMAKE_CXX_COMPILER_LAUNCHER=$(shell command -v ccache) $(CMAKE_ARGS)

.venv/test.ready .venv/lint.ready: .venv/build.ready
.venv/%.ready: requirements/%.txt scripts/setup.sh
	scripts/setup.sh $*
	@touch $@

clean:
	rm -rf $(BUILD) python/matfuse/_core*.so

.NOTPARALLEL:
