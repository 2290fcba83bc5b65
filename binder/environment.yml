channels:
  - conda-forge
dependencies:
  - python=3.12
  # For building the JupyterLab extension.
  - nodejs>=20.19
  - pip
