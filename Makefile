# Each target first sets up .venv. To use instead a Python that already has the package, offline:
#   make test PYTHON=python3

ifndef PYTHON
PYTHON := .venv/bin/python
ENVIRONMENT := .venv/.requirements
PACKAGE := editable
endif

# -P keeps the checkout's foxhunt_rt/, which has no extensions, from shadowing an installed one.
RUN := $(PYTHON) -P

.PHONY: smoke test sanitize lint wheel test-wheel editable

smoke: $(PACKAGE)
	$(RUN) -m foxhunt_rt.smoke $(ARGS)

test: $(PACKAGE)
	$(RUN) -m pytest $(ARGS)

# PLANT=1 plants an overrun, which must make this fail.
sanitize: $(PACKAGE)
	FOXHUNT_PLANT_OVERRUN=$(PLANT) $(RUN) tests/sanitizer/run.py

lint: $(ENVIRONMENT)
	$(RUN) -m ruff check .
	$(RUN) -m ruff format --check .
	$(RUN) -m mypy
	$(RUN) -c 'from importlinter.cli import lint_imports_command as lint; lint()' --no-cache --no-logo

wheel: $(ENVIRONMENT)
	rm -rf build/untagged dist/foxhunt_rt-*.whl
	$(RUN) -m pip wheel --no-build-isolation --no-deps --wheel-dir build/untagged .
	PATH="$(dir $(PYTHON)):$$PATH" $(RUN) -m auditwheel repair --wheel-dir dist build/untagged/*.whl

OLDEST_PYTHON := 3.11
NEWEST_PYTHON := 3.13

test-wheel: wheel
	$(RUN) tests/wheel/run.py dist/foxhunt_rt-*.whl '$(OLDEST_PYTHON)' lowest-direct $(ARGS)
	$(RUN) tests/wheel/run.py dist/foxhunt_rt-*.whl '$(NEWEST_PYTHON)' highest $(ARGS)

editable: .venv/.editable
	$(if $(filter-out 0,$(FOXHUNT_CPU_ONLY)),,$(RUN) build_cubins.py)

HOST_SIMULATOR := $(addprefix cuda/,walk.hpp sizer.hpp simulator.cuh) $(addprefix foxhunt_rt/ops/,records.py constants.py)

.venv/.editable: .venv/.requirements CMakeLists.txt $(wildcard pyx/* pyx/*/*) $(HOST_SIMULATOR)
	$(RUN) -m pip install --quiet --no-build-isolation --no-deps --editable .
	touch $@

# The build requirements stay in .venv, so that kernels can be rebuilt without a CUDA toolkit.
# Resolving them with the rest keeps cuda-bindings at a version that the extensions compile on.
define LIST_REQUIREMENTS
import tomllib
from scikit_build_core.build import get_requires_for_build_editable
with open("pyproject.toml", "rb") as file:
    toml = tomllib.load(file)
build, run = toml["build-system"]["requires"], toml["project"]["dependencies"]
build += get_requires_for_build_editable()
print("cmake", "ninja", *build, *run, *toml["dependency-groups"]["dev"], sep="\n")
endef
export LIST_REQUIREMENTS

.venv/.requirements: pyproject.toml | .venv/bin/python
	$(RUN) -m pip install --quiet --upgrade scikit-build-core
	$(RUN) -c "$$LIST_REQUIREMENTS" > $@.txt
	$(RUN) -m pip install --quiet --requirement $@.txt
	touch $@

.venv/bin/python:
	@python3 -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed")'
	python3 -m venv .venv
