# A user's program: it sees the public headers alone.
add_executable(released_test backend.cpp core.cpp main.cpp ops.cpp)
target_compile_options(released_test PRIVATE -O0)
target_link_libraries(released_test PRIVATE pumice::pumice)
add_test(NAME released_test COMMAND released_test ${CMAKE_CURRENT_BINARY_DIR}/scratch
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

if(PUMICE_VULKAN)
  target_sources(released_test PRIVATE vulkan.cpp)
  target_include_directories(released_test PRIVATE ${pumice_vulkan_includes})
endif()
if(PUMICE_FLORENCE2)
  target_sources(released_test PRIVATE florence2.cpp)
  target_link_libraries(released_test PRIVATE pumice::florence2)
endif()
if(PUMICE_ONNX)
  target_sources(released_test PRIVATE onnx.cpp)
  target_link_libraries(released_test PRIVATE pumice::onnx)
endif()

find_package(Python3 3.9 COMPONENTS Interpreter)
if(Python3_FOUND AND PUMICE_FLORENCE2 AND PUMICE_ONNX)
  add_test(NAME released_programs_test
    COMMAND Python3::Interpreter -B -m unittest discover --verbose --start-directory ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(released_programs_test PROPERTIES
    ENVIRONMENT "PUMICE_FLORENCE2=$<TARGET_FILE:pumice-florence2>;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli")
endif()
