pumice_add_test(cpu_tests
  SOURCES backward_test.cpp int8_test.cpp kernels_test.cpp math_test.cpp sessions_test.cpp thread_pool_test.cpp
  LIBRARIES pumice_test_support)
if(TARGET ops_test)
  target_sources(ops_test PRIVATE forced_targets.cpp)
endif()
if(TARGET pumice_florence2)
  pumice_add_test(int8_accuracy_test SOURCES int8_accuracy_test.cpp LIBRARIES pumice_model_cases)
endif()
