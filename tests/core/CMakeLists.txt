pumice_add_test(core_test SOURCES core_test.cpp file_test.cpp platform_test.cpp LIBRARIES pumice_test_support)
