# The linters. Users do not wait for these.
channels: [conda-forge]
dependencies:
  - clang-tools=22
  - clang=22
  - llvm-openmp=22
  - ruff
