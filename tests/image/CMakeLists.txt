find_package(ZLIB REQUIRED)

pumice_add_test(image_test SOURCES image_test.cpp LIBRARIES pumice::image pumice_test_support ZLIB::ZLIB)
