pumice_add_test(hub_test SOURCES http_server.cpp hub_test.cpp LIBRARIES pumice::florence2 pumice_test_support)
