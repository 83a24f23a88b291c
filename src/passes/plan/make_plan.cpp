#include "passes/plan/make_plan.h"

#include "passes/graph/passes.h"
#include "passes/plan/passes.h"

namespace pumice::passes {

plan::Plan make_plan(const Graph& graph, const plan::Target& target, const CompileOptions& options) {
  Graph current = conv_to_matmul(options.optimize ? fold_filter_scales(graph) : graph, target.conv_as_matmul);
  if (options.optimize) {
    current = find_hard_swishes(current, [&](const Node& node) { return target.lowering_of(node) != nullptr; });
    current = merge_siblings(remove_dead_nodes(fold_attention_scales(current)));
  }
  current = remove_dead_nodes(fold_constants(current));

  plan::Plan plan = lower_to_kernels(current, target);
  if (options.optimize) {
    fuse_epilogues(plan, target);
    fuse_elementwise(plan, target);
    forward_stores(plan, target);
    fuse_norms(plan, target);
    fuse_input_activations(plan, target);
    fuse_mlps(plan, target);
  }
  if (options.precision == Precision::int8) quantize_weights(plan, target);
  if (options.optimize) fuse_query_projections(plan, target);  // It leaves quantised weights alone.
  plan_memory(plan, target);
  return plan;
}

}  // namespace pumice::passes
