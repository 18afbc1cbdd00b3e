# Only cpp-httplib's header is used. Its CMake target would link OpenSSL, which every command would then load.
find_path(SEXTANT_HTTPLIB httplib.h REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(sextant_serve OBJECT ${sources})
target_include_directories(sextant_serve SYSTEM PRIVATE ${SEXTANT_HTTPLIB})
target_include_directories(sextant_serve PUBLIC .)
target_link_libraries(sextant_serve PRIVATE sextant_commands)
target_link_libraries(sextant_cli PRIVATE sextant_serve)
# It holds httplib, which is slow to optimize.
set_source_files_properties(listener.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O1)
