#include "nn/wrappers.h"

#include <algorithm>
#include <map>
#include <string_view>

#include "core/check.h"

namespace pumice::nn {
namespace {

constexpr std::string_view wrapper_parts[] = {"_orig_mod.", "module.", "_fsdp_wrapped_module.",
                                              "_checkpoint_wrapped_module."};

class UnwrappedWeights final : public WeightSource {
 public:
  explicit UnwrappedWeights(std::shared_ptr<const WeightSource> source) : source_(std::move(source)) {
    for (const std::string& stored : source_->names()) {
      const auto [entry, is_new] = stored_names_.try_emplace(unwrapped_name(stored), stored);
      if (!is_new) fail(ErrorKind::invalid_file, "tensors '{}' and '{}' are the same weight", entry->second, stored);
    }
  }

  std::vector<std::string> names() const override {
    std::vector<std::string> all;
    all.reserve(stored_names_.size());
    for (const auto& entry : stored_names_) all.push_back(entry.first);
    return all;
  }
  bool contains(const std::string& name) const override { return stored_names_.contains(name); }
  Tensor read(const std::string& name) const override { return source_->read(stored_name(name)); }
  TensorType type(const std::string& name) const override { return source_->type(stored_name(name)); }

 private:
  std::string stored_name(const std::string& name) const { return contains(name) ? stored_names_.at(name) : name; }

  std::shared_ptr<const WeightSource> source_;
  std::map<std::string, std::string> stored_names_;
};

}  // namespace

std::string unwrapped_name(const std::string& name) {
  std::string kept;
  for (std::size_t first = 0, last = 0; first < name.size(); first = last) {
    last = std::min(name.find('.', first), name.size() - 1) + 1;
    const std::string_view part = std::string_view(name).substr(first, last - first);
    if (std::ranges::find(wrapper_parts, part) == std::end(wrapper_parts)) kept += part;
  }
  return kept;
}

std::shared_ptr<const WeightSource> unwrapped(std::shared_ptr<const WeightSource> source) {
  return std::make_shared<UnwrappedWeights>(std::move(source));
}

}  // namespace pumice::nn
