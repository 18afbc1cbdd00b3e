# libFuzzer comes with Clang. The libraries are those of ../environment.yml.
channels: [conda-forge]
dependencies:
  - clangxx=23
  - compiler-rt=23
  - llvm-openmp=23
  - llvm-tools=23
