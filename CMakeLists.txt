cmake_minimum_required(VERSION 4.4)
project(sextant VERSION 0.2.0 LANGUAGES CXX)
# The cross-compiler that .ci/arm can get is a release behind.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16 AND NOT CMAKE_CROSSCOMPILING)
  message(FATAL_ERROR "Sextant needs GCC 16, not ${CMAKE_CXX_COMPILER_VERSION}. cmake/toolchain.cmake installs it.")
endif()

option(SEXTANT_HUB "Download models from the Hugging Face hub (needs libcurl and OpenSSL)" ON)
option(SEXTANT_TESTS "Build the tests and the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(SEXTANT_FUZZ "Build the libFuzzer programs, as tests/fuzz/run does" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)
# The compiler may not fuse a * b + c on its own: it would do so in one copy of a loop and not in another, and results
# would then depend on the batch.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off -fno-math-errno)

add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>) # a unity build makes every source a header
add_link_options(LINKER:--as-needed) # a library that is named but not called would be loaded at every start

include(cmake/libraries.cmake)
include(cmake/folders.cmake)
if(NOT SEXTANT_X86)
  add_compile_options(-fsigned-char) # as it is on x86
endif()

# A folder may use only those that it names here, all of which stand above it.
sextant_folder(io PRIVATE simdjson::simdjson PkgConfig::xxhash ${CMAKE_DL_LIBS} EXCEPT hub/http.cpp)
sextant_folder(positional)
sextant_folder(kernels USES io PRIVATE hwy::hwy EXCEPT onednn.cpp)
sextant_folder(layers USES io positional kernels)
sextant_folder(tokenizer USES io PRIVATE PkgConfig::utf8proc PkgConfig::pcre2)
sextant_folder(jinja USES tokenizer PRIVATE PkgConfig::utf8proc)
sextant_folder(models USES layers tokenizer jinja)
sextant_folder(engine USES models PRIVATE OpenMP::OpenMP_CXX)

if(SEXTANT_X86)
  sextant_module(kernels onednn.cpp DNNL::dnnl OpenMP::OpenMP_CXX)
endif()
if(SEXTANT_HUB)
  sextant_module(io hub/http.cpp CURL::libcurl OpenSSL::Crypto fmt::fmt)
endif()
target_compile_definitions(sextant_io PRIVATE SEXTANT_HUB=$<BOOL:${SEXTANT_HUB}>)
# Highway includes each of these files once per instruction set, which a unity build cannot do.
set_target_properties(sextant_kernels PROPERTIES UNITY_BUILD OFF)
# With its partial redundancy elimination, gcc copies every int8 accumulator to another register and back on each step of a
# product. Without its early scheduling, it runs independent chains of instructions one after another.
target_compile_options(sextant_kernels PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-tree-pre -fschedule-insns -fsched-pressure>)
if(CMAKE_BUILD_TYPE MATCHES "^(Sanitize|Thread|Fuzz)$")
  include(cmake/sanitizers.cmake)
endif()
target_compile_definitions(sextant_engine PRIVATE SEXTANT_VERSION="${PROJECT_VERSION}")

add_library(sextant SHARED $<TARGET_OBJECTS:sextant_engine> $<TARGET_OBJECTS:sextant_positional>)
add_library(sextant::sextant ALIAS sextant)
target_link_libraries(sextant PRIVATE sextant_engine)
target_include_directories(sextant PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(sextant PUBLIC cxx_std_20) # the public headers need no more
# conda-forge's libraries need the libstdc++ that lies beside them, which may be newer than the compiler's own.
find_library(SEXTANT_LIBSTDCXX stdc++ PATHS ${hwy_DIR}/../.. NO_DEFAULT_PATH)
if(SEXTANT_LIBSTDCXX)
  target_link_libraries(sextant PUBLIC $<BUILD_INTERFACE:${SEXTANT_LIBSTDCXX}>)
endif()
# Binding at load keeps every OpenMP call in one runtime, even if the host brings its own later.
foreach(library sextant ${sextant_modules})
  target_link_options(${library} PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map LINKER:-z,now)
endforeach()

add_subdirectory(tools/cli)
add_subdirectory(tools/serve)
add_subdirectory(tools/lab/explore)
include(cmake/install.cmake)
if(SEXTANT_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
