pumice_add_test(passes_test
  SOURCES aliasing_test.cpp contracts_test.cpp declared_kernel.cpp graph_passes_test.cpp
  LIBRARIES pumice_test_support)
if(NOT BUILD_SHARED_LIBS)  # The plan's functions are not exported.
  target_sources(passes_test PRIVATE plan_passes_test.cpp)
endif()

function(expect_compile_error macro message)
  add_test(NAME kernel_must_not_${macro} COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -D${macro}
    -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR}/declared_kernel.cpp)
  set_tests_properties(kernel_must_not_${macro} PROPERTIES PASS_REGULAR_EXPRESSION "error.*${message}")
endfunction()
if(NOT MSVC AND NOT CMAKE_CROSSCOMPILING)
  expect_compile_error(FORGET_AN_OPERAND "decomposes into 5 elements")
  expect_compile_error(CALL_AN_OPERAND_A_SETTING "is an operand, not a setting")
endif()
