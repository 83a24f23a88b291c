target_sources(pumice PRIVATE
  graph/bind_params.cpp
  graph/conv_to_matmul.cpp
  graph/decompose.cpp
  graph/find_hard_swishes.cpp
  graph/fold_attention_scales.cpp
  graph/fold_constants.cpp
  graph/fold_filter_scales.cpp
  graph/lower_precision.cpp
  graph/merge_siblings.cpp
  graph/overflow.cpp
  graph/prepare.cpp
  graph/remove_dead_nodes.cpp
  graph/remove_duplicates.cpp
  graph/rewriter.cpp
  plan/forward_stores.cpp
  plan/fuse_elementwise.cpp
  plan/fuse_epilogues.cpp
  plan/fuse_input_activations.cpp
  plan/fuse_mlps.cpp
  plan/fuse_norms.cpp
  plan/fuse_query_projections.cpp
  plan/lower_to_kernels.cpp
  plan/make_plan.cpp
  plan/plan_memory.cpp
  plan/quantize_weights.cpp)
# Its loops over whole matrices rely on the vectoriser.
set_source_files_properties(plan/quantize_weights.cpp TARGET_DIRECTORY pumice PROPERTIES
  COMPILE_OPTIONS "${pumice_vectorised}" SKIP_UNITY_BUILD_INCLUSION ON)
