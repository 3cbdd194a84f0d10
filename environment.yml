# `make demo` and `make test` build this environment in .env/ and install entleak into it.
name: entleak
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  # The study
  - pytorch>=2.6
  - transformers>=5.0
  - peft>=0.17
  - spacy>=3.8
  - spacy-model-en_core_web_sm
  - datasets>=3.0
  - scipy>=1.11
  - scikit-learn>=1.4
  # Notebooks, figures and widgets
  - jupyterlab>=4
  - papermill>=2.6
  - nbconvert-core>=7
  - ipykernel>=6.29
  - ipywidgets>=8
  - matplotlib-base>=3.8
  - seaborn-base>=0.13
  - jinja2>=3.1
  # More than one machine
  - distributed>=2024.8
  # Files and settings
  - openpyxl>=3.1
  - pandas>=2.2
  - pyarrow>=15
  - pydantic>=2.7
  - pyyaml>=6
  - filelock>=3.13
  - psutil>=5.9
  - tqdm>=4.66
  - requests>=2.31
  - joblib>=1.3
  - beautifulsoup4>=4.12
  - charset-normalizer>=3.3
  # Checks
  - accelerate>=1.1
  - setuptools>=77
  - pytest>=8
  - pytest-xdist>=3.8
  - hypothesis>=6.100
  - ruff>=0.6
  - mypy>=1.11
  - pip:
      - opacus>=1.6
      - ahocorasick-rs>=0.22
      - warcio>=1.7
      - py3langid>=0.3
      - playwright>=1.45
      - import-linter>=2.1
