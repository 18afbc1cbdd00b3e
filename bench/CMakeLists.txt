find_package(benchmark CONFIG REQUIRED)

add_executable(bench_kernels kernels.cpp)
target_include_directories(bench_kernels PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(bench_kernels PRIVATE sextant_kernels hwy::hwy OpenMP::OpenMP_CXX benchmark::benchmark_main)
set_target_properties(bench_kernels PROPERTIES UNITY_BUILD OFF)

add_executable(bench_calls calls.cpp)
target_link_libraries(bench_calls PRIVATE sextant fmt::fmt)
