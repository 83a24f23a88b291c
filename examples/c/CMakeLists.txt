# A project in C alone. Copy this folder anywhere, and: cmake -S . -B build -DCMAKE_PREFIX_PATH=<where Pumice is installed>
cmake_minimum_required(VERSION 3.22)
project(detect LANGUAGES C)

find_package(pumice 0.1 REQUIRED COMPONENTS c)
add_executable(detect detect.c)
target_link_libraries(detect PRIVATE pumice::c)
