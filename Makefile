# `make demo`, `make notebook` and `make test` set up .venv on first use.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

# CuPy is installed where there is an NVIDIA driver, in the build for that driver's CUDA. CUDA 13
# compiles for no GPU of compute capability below 7.5.
CUDA := $(shell nvidia-smi 2>/dev/null | sed -n 's/.*CUDA[A-Za-z ]*Version: *\([0-9]*\).*/\1/p' | head -n 1)
OLD_GPU := $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | awk '$$1 < 7.5')
GPU_EXTRA := $(if $(CUDA),$(if $(filter 11 12,$(CUDA))$(OLD_GPU),cuda12,cuda13))

# What fails the tests by its absence instead of skipping them, such as cpu,opencl,dask. Those of
# the names that are extras are installed.
REQUIRE ?=
comma := ,
REQUIRED_EXTRAS := $(filter dask notebook peers $(if $(CUDA),,nvrtc),$(subst $(comma), ,$(REQUIRE)))

extras = $(addprefix $(VENV)/.has-,$(1))

.PHONY: demo notebook store-notebooks test test-lowest cross-compile lint benchmark

demo: $(call extras,opencl $(GPU_EXTRA))
	$(BIN)/python -m afarray demo $(if $(FILE),"$(FILE)")

notebook: $(call extras,opencl notebook dask optax $(GPU_EXTRA))
	$(BIN)/python -m jupyterlab --ServerApp.root_dir=. notebooks/1-tour.ipynb $(ARGS)

store-notebooks: $(call extras,opencl notebook dask optax $(GPU_EXTRA))
	$(BIN)/python scripts/store_notebooks.py $(ARGS)

test: $(call extras,opencl test $(GPU_EXTRA) $(REQUIRED_EXTRAS))
	$(BIN)/python -m pytest -n auto --require="$(REQUIRE)" $(ARGS)

# In an environment of its own, with the lowest version of each dependency that pyproject.toml allows.
test-lowest: $(call extras,lowest)
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)/lowest
	$(BIN)/uv pip install --quiet --python $(VENV)/lowest --resolution lowest-direct --editable . \
		--requirements pyproject.toml $(addprefix --extra ,opencl test dask $(GPU_EXTRA) $(REQUIRED_EXTRAS))
	$(VENV)/lowest/bin/python -m pytest -n auto --require="$(REQUIRE)" $(ARGS)

cross-compile: $(call extras,cc)
	$(BIN)/python scripts/cross_compile.py

lint: $(call extras,lint)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(call extras,opencl measure $(GPU_EXTRA))
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks.run $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

# Without JAX, which it asks for and does not need here.
$(VENV)/.has-optax: | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --no-deps absl-py optax
	@touch $@

$(VENV)/.has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
