# A project of its own: cmake -S . -B build -DCMAKE_PREFIX_PATH=<where Pumice is installed>
cmake_minimum_required(VERSION 3.22)
project(loops_backend LANGUAGES CXX)

if(NOT TARGET pumice::pumice)
  find_package(pumice 0.1 REQUIRED)
endif()

add_library(loops_backend STATIC arithmetic.cpp backend.cpp movement.cpp products.cpp)
target_include_directories(loops_backend PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(loops_backend PUBLIC pumice::pumice)

if(TARGET pumice::florence2)
  add_executable(loops-caption caption.cpp)
  target_link_libraries(loops-caption PRIVATE loops_backend pumice::florence2)
endif()
