pumice_add_test(cpu_tests SOURCES int8_test.cpp kernels_test.cpp math_test.cpp sessions_test.cpp thread_pool_test.cpp)
