#pragma once

#include <pumice/nn.h>

#include <vector>

namespace pumice::nn {

/// The outputs of `layers`, each `width` wide, side by side. One product makes them all, so nothing is copied.
PUMICE_API Value joined_linear(const std::vector<Scope>& layers, const Value& x, std::int64_t width);

}  // namespace pumice::nn
