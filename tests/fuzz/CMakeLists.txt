# fuzz_target(NAME library...) makes targets/NAME.cpp part of fuzz_tests and, with SEXTANT_FUZZ, the program fuzz_NAME.
function(fuzz_target name)
  target_sources(fuzz_tests PRIVATE targets/${name}.cpp)
  target_link_libraries(fuzz_tests PRIVATE ${ARGN})
  if(SEXTANT_FUZZ)
    add_executable(fuzz_${name} entry.cpp targets/${name}.cpp)
    target_compile_definitions(fuzz_${name} PRIVATE SEXTANT_FUZZ_TARGET=${name})
    target_link_libraries(fuzz_${name} PRIVATE test_support ${ARGN} -fsanitize=fuzzer)
  endif()
endfunction()

include_directories(.)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests) # programs find the modules in ../lib
add_executable(fuzz_tests replay_test.cpp)
target_compile_definitions(fuzz_tests PRIVATE SEXTANT_FUZZ_CASES="${CMAKE_CURRENT_SOURCE_DIR}/cases")
target_link_libraries(fuzz_tests PRIVATE test_support)
add_dependencies(test_programs fuzz_tests)
gtest_discover_tests(fuzz_tests TEST_PREFIX fuzz. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES)

fuzz_target(safetensors sextant_io)
fuzz_target(torch_file sextant_io)
fuzz_target(npy sextant_io)
fuzz_target(spec sextant_positional)
fuzz_target(tokenizer_json sextant_tokenizer)
fuzz_target(sentencepiece sextant_tokenizer)
fuzz_target(chat_template sextant_jinja)
fuzz_target(config sextant_engine)
fuzz_target(csv sextant_records)
fuzz_target(jsonl sextant_records)
fuzz_target(tokens sextant_records)
# Linking the tool's targets would bring libsextant, and so a second engine beside the static one.
fuzz_target(request sextant_engine sextant_records CLI11::CLI11 spdlog::spdlog PkgConfig::utf8proc OpenMP::OpenMP_CXX
            $<TARGET_OBJECTS:sextant_commands> $<TARGET_OBJECTS:sextant_serve> $<COMPILE_ONLY:sextant_serve>)
