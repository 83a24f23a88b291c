target_sources(pumice PRIVATE batch.cpp generator.cpp policy.cpp replay.cpp step.cpp)
