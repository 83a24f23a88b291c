#pragma once

#include <pumice/compile.h>

#include "plan/plan.h"

namespace pumice::passes {

/// Turns the graph that `Backend::compile` receives into fused kernels with planned memory.
/// It handles the primitives, and the composites that the target has a lowering for.
plan::Plan make_plan(const Graph& graph, const plan::Target& target, const CompileOptions& options);

}  // namespace pumice::passes
