#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include <pumice/graph.h>
#include <pumice/weights.h>

namespace pumice::onnx {

struct ModelData;

/// What fixes a model's shapes, and which part of it to import.
struct ImportOptions {
  /// The sizes of named dimensions, such as {"batch", 8}.
  std::map<std::string, std::int64_t> dimensions = {};
  /// Sample inputs, which give their shapes. One whose values decide a shape becomes a constant instead of an input.
  NamedTensors examples = {};
  /// Inputs to replace with constants in any case.
  NamedTensors constants = {};
  /// Tensors that become inputs. What leads only to them is left out.
  std::vector<std::string> from = {};
  /// Tensors that become the outputs. Empty for the model's own.
  std::vector<std::string> to = {};
};

/// What an imported graph does not show.
struct ImportReport {
  /// Sentences for the user, such as that an example became a constant.
  std::vector<std::string> notices = {};
  /// The model's own type for each input and output, as `save_npy` takes it. It is the name of the graph's dtype, or
  /// "f64" (held in f32), "i16" or "u16" (in i32), or "u32" or "u64" (in i64).
  std::map<std::string, std::string> element_types = {};
};

/// A parsed .onnx file. Copies share it, and any thread may use them.
class PUMICE_API Model {
 public:
  /// External data is read from the file's folder or below it, and from nowhere else.
  explicit Model(const std::string& path);
  /// A model that is already in memory. It cannot have external data.
  static Model from_bytes(const void* data, std::size_t bytes);

  /// Imports the model at static shapes. One error of kind `unsupported` lists every op that is missing.
  Graph graph(const ImportOptions& options = {}) const;
  Graph graph(const ImportOptions& options, ImportReport& report) const;
  /// The initializers, which are the params of every graph from this model.
  std::shared_ptr<const WeightSource> weights() const;

 private:
  explicit Model(std::shared_ptr<const ModelData> data);
  std::shared_ptr<const ModelData> data_;
};

/// The ONNX ops that import, in alphabetical order.
PUMICE_API std::vector<std::string> supported_ops();

}  // namespace pumice::onnx
