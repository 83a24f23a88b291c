#pragma once

// `torch.compile` and the parallel wrappers add parts to tensors' names, such as "_orig_mod." and "module.".

#include <pumice/weights.h>

#include <memory>
#include <string>

namespace pumice::nn {

std::string unwrapped_name(const std::string& name);
/// `source` with each name unwrapped.
PUMICE_API std::shared_ptr<const WeightSource> unwrapped(std::shared_ptr<const WeightSource> source);

}  // namespace pumice::nn
