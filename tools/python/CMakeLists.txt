# The wheel, which pip builds through pyproject.toml. The engine is built as ./run builds it, in the same folder, and
# installed inside the Python package. Only the extension module is compiled here.
cmake_minimum_required(VERSION 4.4)
include(${CMAKE_CURRENT_LIST_DIR}/../../cmake/toolchain.cmake)
project(sextant_python LANGUAGES CXX)

cmake_path(SET repository NORMALIZE ${PROJECT_SOURCE_DIR}/../..)
execute_process(COMMAND ${repository}tools/scripts/build release sextant_cli COMMAND_ERROR_IS_FATAL ANY)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS bindings/*.cpp)
nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS NB_DOMAIN sextant ${sources})
target_compile_options(_core PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
target_include_directories(_core PRIVATE ${repository}include)
target_link_libraries(_core PRIVATE ${repository}build/lib/libsextant.so ${CMAKE_DL_LIBS})
set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN/lib;${SEXTANT_ENVIRONMENT}/lib") # until it is bundled

# The build folder holds the package too, which is how tools/scripts/lab-python imports it.
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY sextant)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/sextant)
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} sextant/*.py sextant/*.pyi)
foreach(module ${modules})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${module} ${PROJECT_BINARY_DIR}/${module} SYMBOLIC)
endforeach()

install(TARGETS _core LIBRARY DESTINATION sextant)
install(FILES sextant_command.py DESTINATION .)
file(GLOB nanobind_licence ${NB_DIR}-*.dist-info/licenses/LICENSE)
install(FILES ${nanobind_licence} DESTINATION sextant/share/sextant/licenses/nanobind)
install(CODE "
  set(package \"\${CMAKE_INSTALL_PREFIX}/sextant\")
  execute_process(
    COMMAND \"${SEXTANT_ENVIRONMENT}/bin/cmake\" --install \"${repository}build\" --component runtime --prefix \"\${package}\"
    COMMAND_ERROR_IS_FATAL ANY)
  execute_process(
    COMMAND \"${repository}tools/scripts/bundle\" \"\${package}\" $<TARGET_FILE_NAME:_core>
    COMMAND_ERROR_IS_FATAL ANY)")
