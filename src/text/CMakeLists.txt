target_sources(pumice_florence2 PRIVATE search.cpp search_replay.cpp)
