# conda env create --file environment.yml
name: ratiolearn
channels:
  - conda-forge
dependencies:
  - python>=3.11
  - pip
  - make
  - distributed
  - edfio
  - filelock>=3.13
  - jinja2>=3.1
  - joblib>=1.4
  - loky>=3.4
  - matplotlib-base>=3.8
  - mne-base>=1.7
  - numba>=0.61
  - numpy>=1.26
  - openpyxl>=3.1
  - pandas>=2.2
  - pooch>=1.8
  - pymatreader
  - pysoundfile>=0.12
  - pytorch>=2.11
  - requests>=2.31
  - safetensors>=0.4
  - scikit-learn>=1.6
  - scipy>=1.12
  - threadpoolctl>=3.5
  - tqdm>=4.66
  - ipykernel
  - jupyter-book>=1.0.4,<2
  - jupytext
  - papermill
  - beautifulsoup4
  - pip:
      - markdownify>=1.2
      - sphinx-mathjax-offline==0.0.2
      - sphinx-proof==0.4.1
      - --editable .
