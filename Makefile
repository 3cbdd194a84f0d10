# The environment lives in .env/. It is built when it is missing or its files have changed.
# `make CONDA=` builds it with pip alone. Either way it has the versions in requirements.lock.
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
PYTHON ?= python3
STUDY ?= starter
READY := .env/.ready
PYTEST := .env/bin/python -m pytest -n 2 --dist loadfile --no-loadscope-reorder

export PATH := $(CURDIR)/.env/bin:$(PATH)

.PHONY: study demo test test-all lint lab notebooks book lock env

study: $(READY)
	.env/bin/python run_all.py starter

demo: $(READY)
	.env/bin/python run_all.py demo

test: lint
	$(PYTEST) -m "not slow"

test-all: lint
	$(PYTEST)

lint: $(READY)
	.env/bin/ruff check .
	.env/bin/ruff format --check .
	.env/bin/python tools/export_notebooks.py
	PYTHONPATH=build/notebooks .env/bin/lint-imports --no-cache
	.env/bin/python tools/check_helpers.py
	.env/bin/mypy

lab: $(READY)
	.env/bin/jupyter lab --config=tools/lab_config.py --ServerApp.root_dir=. $(LAB_OPTIONS) notebooks/01_preprocess.ipynb

notebooks: $(READY)
	.env/bin/python tools/outputs.py

book: $(READY)
	.env/bin/python run_all.py $(STUDY)
	.env/bin/python tools/book.py $(STUDY)

lock: $(READY)
	.env/bin/python tools/lock.py > requirements.lock

env: $(READY)

runs:
	mkdir -m 700 runs && echo '*' > runs/.gitignore

$(READY): environment.yml pyproject.toml requirements.lock | runs
	@sh tools/build_env.sh "$(CONDA)" "$(PYTHON)"
