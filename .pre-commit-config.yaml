# `pre-commit install` turns these on. They use the tools in .env/, which `make env` builds.
repos:
  - repo: local
    hooks:
      - id: clean-notebooks
        name: notebooks have a current stamp, and no outputs but those of `make notebooks`
        entry: .env/bin/python -m pytest tests/study/notebooks/test_committed.py -k committed_clean
        language: system
        types: [jupyter]
        pass_filenames: false
      - id: ruff-check
        name: ruff check
        entry: .env/bin/ruff check --fix --force-exclude
        language: system
        types_or: [python, jupyter]
      - id: ruff-format
        name: ruff format
        entry: .env/bin/ruff format --force-exclude
        language: system
        types_or: [python, jupyter]
