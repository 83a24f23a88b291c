# Static Pumice inside shared objects. With undefined symbols forbidden, they link only if the package is complete.
cmake_minimum_required(VERSION 3.22)
project(plugins LANGUAGES CXX)

find_package(pumice REQUIRED)
add_link_options(LINKER:--no-undefined)

add_library(core_plugin MODULE core.cpp)
target_link_libraries(core_plugin PRIVATE pumice::pumice)

if(TARGET pumice::hub)
  add_library(text_plugin MODULE text.cpp)
  target_link_libraries(text_plugin PRIVATE pumice::hub pumice::tokenizer)
endif()

if(TARGET pumice::onnx)
  add_library(onnx_plugin MODULE onnx.cpp)
  target_link_libraries(onnx_plugin PRIVATE pumice::onnx)
endif()
