target_sources(pumice PRIVATE
  bind_params.cpp
  decompose.cpp
  fold_constants.cpp
  lower_precision.cpp
  prepare.cpp
  remove_dead_nodes.cpp
  remove_duplicates.cpp
  rewriter.cpp)
