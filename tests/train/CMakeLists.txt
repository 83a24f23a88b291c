pumice_add_test(train_test SOURCES gradients_test.cpp minimize_test.cpp LIBRARIES pumice_test_support loops_backend)
target_include_directories(train_test PRIVATE ${PROJECT_SOURCE_DIR}/examples)

add_test(NAME example_denoise COMMAND denoise cpu)
set_tests_properties(example_denoise PROPERTIES PASS_REGULAR_EXPRESSION "step 300: error 0[.]0[0-3]")
