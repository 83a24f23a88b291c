#include "models/florence2/network.h"

#include "core/check.h"
#include "models/florence2/config.h"

namespace pumice::florence2 {

Network::Network(const Blueprint& blueprint, const std::string& graph_name)
    : blueprint_(blueprint), names_(blueprint.weights), graph_(graph_name) {
  check_config(blueprint.config);
}

Value Network::weight(const std::string& name, const Shape& shape) {
  const TensorType found = names_.type(name);
  if (found.shape != shape || !is_float(found.dtype)) {
    fail(ErrorKind::invalid_file, "tensor '{}' is {}, but the config calls for floats of shape {}", names_.stored(name),
         to_string(found), to_string(shape));
  }
  Value& value = declared_[name];
  if (!value) value = graph_.param(names_.stored(name), dtype(), shape);
  return value;
}

Value Network::dense(const std::string& layer, const Value& x, std::int64_t width) {
  const Value matrix = weight(layer + ".weight", {width, x.dim(-1)});
  return linear(x, matrix, weight(layer + ".bias", {width}));
}

Value Network::norm(const std::string& layer, const Value& x) {
  const Value gain = weight(layer + ".weight", {x.dim(-1)});
  return layer_norm(x, gain, weight(layer + ".bias", {x.dim(-1)}));
}

Value Network::feed_forward(const std::string& prefix, const Value& x, std::int64_t inner_width) {
  return dense(prefix + "fc2", gelu(dense(prefix + "fc1", x, inner_width)), x.dim(-1));
}

}  // namespace pumice::florence2
