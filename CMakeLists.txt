cmake_minimum_required(VERSION 3.22)
project(pumice VERSION 0.1.0 LANGUAGES CXX)

option(PUMICE_VULKAN "Build the Vulkan backend" ON)
option(PUMICE_FLORENCE2 "Build pumice::florence2, with images and the tokenizer" ON)
option(PUMICE_HUB "Let pumice::florence2 download models (needs libcurl and OpenSSL)" ON)
option(PUMICE_ONNX "Build pumice::onnx (needs protobuf)" ON)
option(PUMICE_EMBEDDABLE "Hide private symbols and make position-independent code" OFF)
option(PUMICE_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${PUMICE_WERROR}>:-Werror>)

find_package(fmt REQUIRED)
find_package(Threads REQUIRED)
find_package(GTest REQUIRED)
enable_testing()

# pumice_add_library(NAME [SOURCES...]): a library that sees the private headers.
function(pumice_add_library name)
  add_library(${name} ${ARGN})
  string(REGEX REPLACE "^pumice_" "" alias ${name})
  add_library(pumice::${alias} ALIAS ${name})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/include PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PRIVATE fmt::fmt Threads::Threads)
endfunction()

# pumice_add_test(NAME SOURCES ... LIBRARIES ...): one GoogleTest binary, build/bin/NAME.
function(pumice_add_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE pumice::pumice ${ARG_LIBRARIES} fmt::fmt GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

pumice_add_library(pumice)

foreach(folder
    src/core src/ir src/ops src/evaluate src/plan src/passes src/runtime
    src/backends src/backends/reference src/backends/cpu src/backends/vulkan
    src/io src/text src/models/florence2 src/io/onnx
    examples/common examples examples/florence2 examples/onnx bench
    tests/support tests/core tests/ir tests/ops tests/passes tests/runtime tests/cpu tests/vulkan
    tests/io tests/text tests/models tests/cli tests/onnx tests/faults)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
