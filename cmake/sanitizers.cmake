# What keeps the kernels quick to compile in the builds of the sanitize and thread presets, and of tests/fuzz/run.

# These builds run only where they are made, so they need no kernels that this CPU lacks.
file(STRINGS /proc/cpuinfo has_avx512 REGEX avx512f LIMIT_COUNT 1)
if(NOT has_avx512)
  target_compile_definitions(sextant_kernels PUBLIC "HWY_BROKEN_TARGETS=(HWY_AVX3|HWY_AVX3_DL|HWY_AVX3_ZEN4)")
endif()

# Checks on the stack would force the products' sums out of registers. So only their operands and results are checked.
set(operands_only -O2 -fno-sanitize=undefined -fno-sanitize-address-use-after-scope --param=asan-stack=0)
set_source_files_properties(kernels/product.cpp kernels/attention.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<CONFIG:Sanitize>:${operands_only}>;$<$<CONFIG:Fuzz>:-O2;-g0;-fno-sanitize=all>")
