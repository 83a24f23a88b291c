#pragma once

#include "ops/rules.h"

namespace pumice::ops {

/// The gradient rule of "attention": one "attention_backward" node.
Values attention_gradient(const Node& node, const Value& dy);

}  // namespace pumice::ops
