# `make` builds .venv with the Python that .python-version names.
VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin
INSTALLED := .venv/.installed
PRINT_VERSION := -c 'import sys; print(*sys.version_info[:2], sep=".")' 2>/dev/null

# PyPI's torch for Linux depends on 3 GB of CUDA libraries. `make TORCH_INDEX=` installs it regardless.
ifeq ($(shell uname -s)$(shell command -v nvidia-smi),Linux)
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
endif

ifneq ($(shell $(BIN)/python $(PRINT_VERSION)),$(VERSION))
.PHONY: $(BIN)/python
endif

.PHONY: all demo test
all: $(INSTALLED)

$(BIN)/python:
	@test "$$($(PYTHON) $(PRINT_VERSION))" = $(VERSION) || { \
	  echo "Install Python $(VERSION) from python.org or with 'uv python install $(VERSION)', or run make PYTHON=PATH" >&2; exit 1; }
	$(PYTHON) -m venv --clear .venv

$(INSTALLED): pyproject.toml $(BIN)/python
ifneq ($(TORCH_INDEX),)
	@$(BIN)/pip install --quiet --upgrade --no-deps --retries 0 --timeout 5 --index-url $(TORCH_INDEX) torch 2>/dev/null \
	  || echo "Cannot install torch from $(TORCH_INDEX); installing PyPI's larger build instead"
endif
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

demo: $(INSTALLED)
	$(BIN)/python train.py --layer 4 --train data/train.json --dev data/dev.json --epochs 8 --batch-size 16 --out runs/demo
	$(BIN)/python evaluate.py --model runs/demo --data data/dev.json --against bundled --report runs/demo.html

# Some tests start more threads than there are idle cores, and OpenMP's default wait policy would spin on them.
test: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy
	OMP_NUM_THREADS=1 OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist loadfile
