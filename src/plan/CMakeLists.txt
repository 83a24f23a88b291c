target_sources(pumice PRIVATE builder.cpp cost.cpp operands.cpp remap.cpp schedule.cpp settle.cpp view.cpp)
