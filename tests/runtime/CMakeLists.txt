pumice_add_test(runtime_test
  SOURCES constants_test.cpp precision_test.cpp runtime_test.cpp ../nn/layers_test.cpp
  LIBRARIES pumice_test_support)
