# `make demo` and `make test` build this environment in .env/ and install entleak into it.
# The versions are the tested ones, as in requirements.lock.
name: entleak
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  # The study
  - pytorch==2.13.0
  - transformers==5.17.0
  - tokenizers==0.23.1
  - peft==0.18.1
  - spacy==3.8.11
  - spacy-model-en_core_web_sm==3.8.0
  - datasets==5.0.1
  - numpy==2.4.6
  - scipy==1.17.1
  - scikit-learn==1.9.1
  # Notebooks, figures and widgets
  - jupyterlab==4.6.4
  - papermill==2.7.0
  - nbconvert-core==7.17.2
  - ipykernel==7.4.0
  - ipywidgets==8.1.9
  - matplotlib-base==3.11.2
  - seaborn-base==0.13.2
  - jinja2==3.1.6
  # More than one machine
  - distributed==2026.8.0
  # Files and settings
  - openpyxl==3.1.5
  - pandas==3.0.6
  - pyarrow==25.0.0
  - pydantic==2.14.1
  - pyyaml==6.0.3
  - filelock==4.2.0
  - psutil==7.2.2
  - tqdm==4.70.1
  - requests==2.34.2
  - joblib==1.6.0
  - beautifulsoup4==4.15.0
  - urllib3==2.8.0
  - webencodings==0.5.1
  # Checks
  - accelerate==1.13.0
  - setuptools==81.0.0
  - pytest==9.1.1
  - pytest-xdist==3.8.0
  - hypothesis==6.170.1
  - ruff==0.16.9
  - mypy==2.3.0
  - pip:
      - opacus==1.6.0
      - sentencepiece==0.2.3
      - protobuf==7.37.1
      - chardet==7.8.0
      - ahocorasick-rs==1.0.3
      - warcio==1.8.2
      - py3langid==0.4.0
      - phonenumbers==9.0.46
      - python-stdnum==2.2
      - playwright==1.66.1
      - import-linter==2.18
      - latex2mathml==3.81.1
      - sentence-transformers==6.3.0
