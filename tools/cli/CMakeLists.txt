file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(sextant_cli ${sources})
target_include_directories(sextant_cli PRIVATE .)
target_compile_definitions(sextant_cli PRIVATE SEXTANT_VERSION="${PROJECT_VERSION}")
target_link_libraries(sextant_cli PRIVATE sextant sextant_io CLI11::CLI11 spdlog::spdlog PkgConfig::utf8proc
                                          OpenMP::OpenMP_CXX)
set_target_properties(sextant_cli PROPERTIES OUTPUT_NAME sextant RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# These two hold the heavy headers, and seldom change.
set_source_files_properties(command.cpp messages.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0)
