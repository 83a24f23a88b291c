find_package(nlohmann_json REQUIRED)

pumice_add_test(tokenizer_test
  SOURCES tokenizer_test.cpp
  LIBRARIES pumice::tokenizer pumice_test_support nlohmann_json::nlohmann_json)
