target_sources(runtime_test PRIVATE generator_test.cpp replay_test.cpp)
