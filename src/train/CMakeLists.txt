target_sources(pumice PRIVATE gradient_sum.cpp gradients.cpp minimize.cpp recomputation.cpp)
