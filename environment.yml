# The compiler and the libraries that ./run builds with.
channels: [conda-forge]
dependencies:
  - gxx=16
  - cmake=4.4
  - ninja=1
  - pkg-config=0.29
  - onednn=3.13=omp*
  - libhwy=1.4
  - simdjson=4.6
  - libutf8proc=2.11
  - pcre2=10.47
  - xxhash=0.8
  - zlib=1
  - zstd=1
  - libcurl=8
  - openssl=3
  - spdlog=1.17
  - fmt=12
  - cli11=2.7
  - cpp-httplib=0.43
  - gtest=1.18
  - benchmark=1.9
