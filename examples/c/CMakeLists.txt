cmake_minimum_required(VERSION 4.4)
project(search LANGUAGES C)
set(CMAKE_C_STANDARD 23)

find_package(sextant 0.2 REQUIRED)
add_executable(search search.c)
target_link_libraries(search PRIVATE sextant::sextant)
