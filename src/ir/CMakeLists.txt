target_sources(pumice PRIVATE attributes.cpp constant.cpp graph.cpp node.cpp origin.cpp print.cpp verify.cpp)
