target_sources(pumice PRIVATE reference.cpp)
