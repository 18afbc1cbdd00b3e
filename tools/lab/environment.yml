# What ./run train and ./run report need. The engine itself needs none of it.
channels: [conda-forge]
dependencies:
  - python=3.13
  - pytorch-cpu=2.14
  - matplotlib-base=3.11
  - pytest=9
  - pip
  - pip: ["mypy>=2.5,<3", "nanobind>=3.1,<4", "safetensors>=0.8,<0.9"] # conda-forge's are older
