# The harness alone, so that another binary can run it on a backend from outside the tree.
add_library(pumice_op_harness OBJECT
  case_graph.cpp
  cases/attention.cpp
  cases/convolutions.cpp
  cases/elementwise.cpp
  cases/matrices.cpp
  cases/movement.cpp
  cases/reductions.cpp
  cases/signals.cpp
  guarded_run.cpp
  harness_test.cpp)
target_include_directories(pumice_op_harness PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(pumice_op_harness PRIVATE -O0)
target_link_libraries(pumice_op_harness PUBLIC pumice_test_support)

pumice_add_test(ops_test
  SOURCES
    array_semantics_test.cpp
    array_sweep_test.cpp
    cached_attention_test.cpp
    conv_transpose_test.cpp
    cross_entropy_test.cpp
    eegdm_test.cpp
    errors_test.cpp
    interpolate_test.cpp
    select_tokens_test.cpp
    semantics_test.cpp
    sweep_test.cpp
    usleep_test.cpp
  LIBRARIES pumice_op_harness pumice_eegdm pumice_usleep)
add_dependencies(ops_test pumice-eegdm pumice-usleep)

add_test(NAME example_lowering COMMAND lowering $<IF:$<BOOL:${PUMICE_VULKAN}>,vulkan,cpu>)
set_tests_properties(example_lowering PROPERTIES PASS_REGULAR_EXPRESSION "Lowered.*conv2d.*matmul.*Kernels.*agrees")
pumice_shard_test(ops_test 4)
