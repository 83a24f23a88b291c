# The op harness and the miniature Florence-2, on examples/custom_backend.
pumice_add_test(custom_backend_test SOURCES custom_backend_test.cpp LIBRARIES loops_backend pumice_op_harness)
# The other devices have their turn in ops_test.
set_tests_properties(custom_backend_test PROPERTIES ENVIRONMENT "GTEST_FILTER=*/loops*:Loops*")

if(PUMICE_FLORENCE2)
  target_sources(custom_backend_test PRIVATE florence2_test.cpp)
  target_link_libraries(custom_backend_test PRIVATE pumice_model_cases)
endif()
