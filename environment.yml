# `make demo` and `make test` build this environment in .env/ and install entleak into it.
name: entleak
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  # The study
  - pytorch>=2.11
  - transformers>=5.17
  - peft>=0.18
  - spacy>=3.8
  - spacy-model-en_core_web_sm
  - datasets>=5.0
  - scipy>=1.17
  - scikit-learn>=1.9
  # Notebooks, figures and widgets
  - jupyterlab>=4.6
  - papermill>=2.7
  - nbconvert-core>=7
  - ipykernel>=7.4
  - ipywidgets>=8.1
  - matplotlib-base>=3.11
  - seaborn-base>=0.13
  - jinja2>=3.1
  # More than one machine
  - distributed>=2026.8
  # Files and settings
  - openpyxl>=3.1
  - pandas>=3.0
  - pyarrow>=25.0
  - pydantic>=2.14
  - pyyaml>=6.0
  - filelock>=4.2
  - psutil>=7.2
  - tqdm>=4.70
  - requests>=2.34
  - joblib>=1.6
  - beautifulsoup4>=4.15
  - urllib3>=2.8
  - webencodings>=0.5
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
      - sentencepiece>=0.2
      - protobuf>=7.37
      - chardet>=7.8
      - ahocorasick-rs>=1.0
      - warcio>=1.8
      - py3langid>=0.4
      - phonenumbers>=9.0
      - python-stdnum>=2.2
      - playwright>=1.45
      - import-linter>=2.18
      - latex2mathml>=3.81
      - sentence-transformers>=5.3
