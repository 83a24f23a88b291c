#include <pumice/nn.h>

#include <map>

#include "core/check.h"
#include "core/text.h"

namespace pumice::nn {

struct ScopeData {
  Graph graph;
  std::shared_ptr<const WeightSource> weights;
  ScopeOptions options;
  std::map<std::string, Value> params = {};  ///< By the checkpoint's names.
};

Scope::Scope(const Graph& graph, std::shared_ptr<const WeightSource> weights, ScopeOptions options) {
  PUMICE_CHECK(weights != nullptr, "Scope: there are no weights");
  PUMICE_CHECK(is_float(options.dtype), "Scope: the dtype must be a float, not {}", to_string(options.dtype));
  data_ = std::make_shared<ScopeData>(ScopeData{graph, std::move(weights), std::move(options)});
}

Scope Scope::operator/(const std::string& name) const {
  Scope below = *this;
  below.path_ += path_.empty() || name.empty() ? name : "." + name;
  return below;
}

Graph Scope::graph() const { return data_->graph; }
const WeightSource& Scope::weights() const { return *data_->weights; }
const ScopeOptions& Scope::options() const { return data_->options; }

std::string Scope::stored_name(const std::string& name) const {
  const std::string whole = (*this / name).path_;
  return options().rename ? options().rename(whole) : whole;
}

bool Scope::contains(const std::string& name) const { return weights().contains(stored_name(name)); }

Value Scope::param(const std::string& name) const {
  const std::string stored = stored_name(name);
  if (const auto found = data_->params.find(stored); found != data_->params.end()) return found->second;
  if (!weights().contains(stored)) fail(ErrorKind::invalid_file, "the checkpoint has no tensor '{}'", stored);
  const TensorType type = weights().type(stored);
  if (!is_float(type.dtype)) {
    fail(ErrorKind::invalid_file, "tensor '{}' is {}, but the model calls for floats", stored, to_string(type));
  }
  return data_->params.emplace(stored, data_->graph.param(stored, options().dtype, type.shape)).first->second;
}

Value Scope::param(const std::string& name, const Shape& shape) const {
  Value value = param(name);
  const auto matches = [](std::int64_t wanted, std::int64_t size) { return wanted == any_size || wanted == size; };
  if (!std::ranges::equal(shape, value.shape(), matches)) {
    const std::string stored = stored_name(name);
    fail(ErrorKind::invalid_file, "tensor '{}' is {}, but the model calls for shape [{}]", stored,
         to_string(weights().type(stored)),
         join(shape, [](std::int64_t size) { return size == any_size ? "any" : std::to_string(size); }));
  }
  return value;
}

}  // namespace pumice::nn
