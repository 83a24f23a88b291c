pumice_add_test(ir_test SOURCES graph_test.cpp LIBRARIES pumice_test_support)
