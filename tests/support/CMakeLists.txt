# What the tests share. Include its headers as "support/NAME.h".
add_library(pumice_test_support STATIC devices.cpp errors.cpp tensors.cpp)
target_include_directories(pumice_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(pumice_test_support PUBLIC pumice::pumice GTest::gtest)
