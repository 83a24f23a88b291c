add_library(pumice_random_graphs STATIC random_graph.cpp)
target_compile_options(pumice_random_graphs PRIVATE -O0)
target_link_libraries(pumice_random_graphs PUBLIC pumice_test_support)

pumice_add_test(faults_test SOURCES fork_test.cpp random_graphs_test.cpp threads_test.cpp LIBRARIES pumice_random_graphs)
if(PUMICE_FLORENCE2)
  target_sources(faults_test PRIVATE model_threads_test.cpp)
  target_link_libraries(faults_test PRIVATE pumice::florence2)
endif()

# A binary of its own, because it replaces operator new.
pumice_add_test(out_of_memory_test
  SOURCES failing_new.cpp out_of_memory_test.cpp real_time_test.cpp
  LIBRARIES pumice_random_graphs)
