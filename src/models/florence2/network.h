#pragma once

#include <pumice/florence2.h>

#include <map>

#include "models/florence2/weight_names.h"

namespace pumice::florence2 {

/// What every graph is built from.
struct Blueprint {
  const Config& config;
  const WeightSource& weights;
  DType dtype = DType::f32;  ///< Of the params and activations.
};

/// A graph under construction, and the layers that bind weights to it.
class Network {
 public:
  Network(const Blueprint& blueprint, const std::string& graph_name);

  Graph& graph() { return graph_; }
  const Config& config() const { return blueprint_.config; }
  const WeightNames& names() const { return names_; }
  DType dtype() const { return blueprint_.dtype; }

  /// Throws an error that names a tensor that is missing or has another shape.
  Value weight(const std::string& name, const Shape& shape);
  /// A matrix with as many rows as the checkpoint gives it.
  Value table(const std::string& name, std::int64_t width) { return weight(name, {names_.rows(name), width}); }

  // A layer's tensors are its name and ".weight" or ".bias".
  Value dense(const std::string& layer, const Value& x, std::int64_t width);
  Value norm(const std::string& layer, const Value& x);
  /// "fc1", GELU and "fc2" under `prefix`.
  Value feed_forward(const std::string& prefix, const Value& x, std::int64_t inner_width);

 private:
  Blueprint blueprint_;
  WeightNames names_;
  Graph graph_;
  std::map<std::string, Value> declared_;
};

/// Entry `index` of the first axis.
inline Value entry_of(const Value& x, int index) { return squeeze(crop(x, 0, index, 1), 0); }

}  // namespace pumice::florence2
