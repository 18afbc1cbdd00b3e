cmake_minimum_required(VERSION 4.4)
project(search LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_package(sextant 0.2 REQUIRED)
add_executable(search search.cpp)
target_link_libraries(search PRIVATE sextant::sextant)
