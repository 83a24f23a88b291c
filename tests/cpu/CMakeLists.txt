pumice_add_test(cpu_tests SOURCES int8_test.cpp kernels_test.cpp math_test.cpp sessions_test.cpp thread_pool_test.cpp)
if(TARGET ops_test)
  target_sources(ops_test PRIVATE forced_targets.cpp)
endif()
