# Needs only Python 3.10 or later, and make. Everything is installed into .venv.
PYTHON ?= python3
BIN := .venv/bin
# An editable install has no bytecode, and where Python may write none, each start costs seconds.
COMPILE := $(BIN)/python -m compileall -q src/strideproof/ src/strideproof/*/

.PHONY: fuzz test test-slow prove lint docs all-extras

fuzz: .venv/.core  ## a short campaign on the built-in models
	$(BIN)/strideproof fuzz --time 15s $(ARGS)

test: .venv/.test  ## tests that need a missing extra are skipped
	$(BIN)/pytest -n auto -q -m "not slow" $(ARGS)

test-slow: .venv/.test  ## the rest: long campaigns, killed campaigns, the manual
	$(BIN)/pytest -n auto -q -m slow $(ARGS)

prove: .venv/.core
	$(BIN)/strideproof prove $(ARGS)

lint: .venv/.lint .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --python-version 3.11 --warn-return-any
	$(BIN)/lint-imports
	$(BIN)/python tools/op_names.py

docs: .venv/.core  ## the pages that are derived from the code
	$(BIN)/python docs/generate.py

all-extras: .venv/.test
	$(BIN)/pip install -q torch==2.13.0 -e '.[torch,triton,onnx,cluster]'

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	$(COMPILE)
	@touch $@

.venv/.test .venv/.lint: .venv/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e '.[$*]'
	$(COMPILE)
	@touch $@ .venv/.core
