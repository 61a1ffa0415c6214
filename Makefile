PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: run test lint bench install

run: install
	$(BIN)/survbench run configs/metabric.yaml

test: install
	JAX_PLATFORMS=cpu $(BIN)/pytest -q -n auto

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q -c constraints.txt -e '.[dev]'
	touch $@

# The peers get environments of their own. R comes from conda-forge, through micromamba.
bench: install .peers/python .peers/r .peers/r-coxboost
	$(BIN)/python -m scripts.benchmarks $(CASES)
	$(BIN)/python -m scripts.benchmarks.commands

.peers/python:
	$(PYTHON) -m venv $@
	$@/bin/python -m pip install -q -r scripts/benchmarks/peers/requirements.txt || (rm -r $@; false)

.peers/r:
	micromamba create -qy -p $(CURDIR)/$@ -c conda-forge r-jsonlite r-survival r-dbarts r-bart \
		r-randomforestsrc r-glmnet r-riskregression

# CoxBoost is built for an older R than BART is.
.peers/r-coxboost:
	micromamba create -qy -p $(CURDIR)/$@ -c conda-forge r-jsonlite r-coxboost

include paper.mk
