pumice_add_test(passes_test SOURCES aliasing_test.cpp graph_passes_test.cpp LIBRARIES pumice_test_support)
if(NOT BUILD_SHARED_LIBS)  # The plan's functions are not exported.
  target_sources(passes_test PRIVATE plan_passes_test.cpp)
endif()
