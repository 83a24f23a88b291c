#include <pumice/weights.h>

#include <map>

#include "core/check.h"

namespace pumice {
namespace {

class MemoryWeights final : public WeightSource {
 public:
  explicit MemoryWeights(const NamedTensors& tensors) : tensors_(tensors.begin(), tensors.end()) {}

  std::vector<std::string> names() const override {
    std::vector<std::string> names;
    names.reserve(tensors_.size());
    for (const auto& entry : tensors_) names.push_back(entry.first);
    return names;
  }

  bool contains(const std::string& name) const override { return tensors_.contains(name); }

  Tensor read(const std::string& name) const override {
    PUMICE_CHECK(contains(name), "the weights have no tensor named '{}'", name);
    return tensors_.at(name);
  }

 private:
  std::map<std::string, Tensor> tensors_;
};

}  // namespace

std::shared_ptr<const WeightSource> weights_from(const NamedTensors& tensors) {
  return std::make_shared<MemoryWeights>(tensors);
}

}  // namespace pumice
