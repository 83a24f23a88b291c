# The tests that bear on the system and need no POSIX call. The rest of Windows' are in Python.
pumice_add_test(windows_test SOURCES ../core/platform_test.cpp ../support/errors.cpp)

if(PUMICE_IMAGE)
  find_package(ZLIB REQUIRED)
  target_sources(windows_test PRIVATE ../image/image_test.cpp)
  target_link_libraries(windows_test PRIVATE pumice::image ZLIB::ZLIB)
endif()
