#include "plan/plan.h"

namespace pumice::plan {

std::size_t Plan::arena_bytes() const {
  std::size_t bytes = 0;
  for (const std::size_t block : block_bytes) bytes += block;
  return bytes;
}

std::string Plan::to_string() const {
  std::string text;
  for (const Kernel& kernel : kernels) text += kernel.cost().name + '\n';
  return text;
}

}  // namespace pumice::plan
