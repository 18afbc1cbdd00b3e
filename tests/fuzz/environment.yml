# libFuzzer comes with Clang. The libraries are those of ../environment.yml.
channels: [conda-forge]
dependencies:
  - clangxx=22
  - compiler-rt=22
  - llvm-openmp=22
  - llvm-tools=22
