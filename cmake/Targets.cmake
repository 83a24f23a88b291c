# The two kinds of target that the folders define, and how far each is optimised.

# A model's time is spent in these targets. The others build graphs, parse flags and move files, and the presets
# optimise them less, which shortens the build. A target's own options come later, and so win.
set(PUMICE_COLD_OPTIONS "" CACHE STRING "More compiler options for the code that a model's speed does not depend on")
set(hot_targets "pumice;pumice_vulkan_objects;pumice_image;pumice_tokenizer;pumice_florence2")
add_compile_options("$<$<NOT:$<IN_LIST:$<TARGET_PROPERTY:NAME>,${hot_targets}>>:${PUMICE_COLD_OPTIONS}>")

# pumice_add_library(NAME [SOURCES...]): a library that sees the private headers. pumice_onnx is also pumice::onnx.
function(pumice_add_library name)
  add_library(${name} ${ARGN})
  string(REGEX REPLACE "^pumice_" "" alias ${name})
  add_library(pumice::${alias} ALIAS ${name})
  # Until 1.0, a minor release may change the binary interface.
  set_target_properties(${name} PROPERTIES
    EXPORT_NAME ${alias}
    DEFINE_SYMBOL PUMICE_BUILDING_DLL
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  target_compile_features(${name} PUBLIC cxx_std_20)
  target_include_directories(${name}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PRIVATE fmt::fmt Threads::Threads)
endfunction()

# pumice_add_test(NAME SOURCES ... LIBRARIES ...): one GoogleTest binary, bin/NAME, run from the checkout's root.
function(pumice_add_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
  # A test's own code takes far longer to optimise than to run.
  target_compile_options(${name} PRIVATE ${pumice_unoptimised})
  target_link_libraries(${name} PRIVATE pumice::pumice ${ARG_LIBRARIES} fmt::fmt GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

# pumice_shard_test(NAME COUNT): splits a long test into COUNT that ctest can run at once, and starts them first.
function(pumice_shard_test name count)
  math(EXPR last "${count} - 1")
  foreach(index RANGE ${last})
    set(shard ${name})
    if(index GREATER 0)
      set(shard ${name}_${index})
      # Left to themselves, shards would give their reports one name.
      add_test(NAME ${shard} COMMAND ${name} --gtest_output=xml:${PROJECT_BINARY_DIR}/test-reports/${shard}.xml
        WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    endif()
    set_tests_properties(${shard} PROPERTIES COST 100 ENVIRONMENT "GTEST_TOTAL_SHARDS=${count};GTEST_SHARD_INDEX=${index}")
  endforeach()
endfunction()
