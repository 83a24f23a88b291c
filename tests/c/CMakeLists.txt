find_package(nlohmann_json 3.9 REQUIRED)
pumice_add_test(c_test SOURCES c_test.cpp LIBRARIES pumice::c nlohmann_json::nlohmann_json)
