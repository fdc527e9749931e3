# The short way in. CMake does the building.
CMAKE_FLAGS ?=
PYTHON := .deps/venv/bin/python

.PHONY: all setup configure test demo package lint format clean

all: configure
	cmake --build build --target gpuwhy guides pipeline_example

setup:
	@scripts/setup

configure: setup
	@cmake -S . -B build -G Ninja --log-level=WARNING $(CMAKE_FLAGS)

test: configure
	cmake --build build
	build/tests/unit_tests --gtest_brief=1
	$(PYTHON) -m pytest -q

demo: all
	@scripts/demo

package: all
	scripts/package
	$(PYTHON) -m pytest -q tests/packages

lint: configure
	@scripts/setup --dev
	scripts/lint

format:
	@scripts/setup --dev
	scripts/lint --fix

clean:
	rm -rf build
