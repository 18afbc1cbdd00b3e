# The newest GCC that cross-compiles for Arm.
channels: [conda-forge]
dependencies:
  - gxx_impl_linux-aarch64=15
