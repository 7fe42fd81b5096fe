# conda env create --file environment.yml
name: ratiolearn
channels:
  - conda-forge
dependencies:
  - python>=3.11
  - pip
  - make
  - joblib>=1.4
  - matplotlib-base>=3.8
  - numba>=0.61
  - numpy>=1.26
  - pytorch>=2.11
  - scikit-learn>=1.6
  - scipy>=1.12
  - threadpoolctl>=3.5
  - tqdm>=4.66
  - ipykernel
  - jupyter-book>=1.0.4,<2
  - jupytext
  - papermill
  - pip:
      - sphinx-mathjax-offline==0.0.2
      - sphinx-proof==0.4.1
      - --editable .
