#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <pumice/compile.h>
#include <pumice/graph.h>
#include <pumice/weights.h>

namespace pumice::onnx {

struct ModelData;
struct SessionData;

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
  /// The outputs of the nodes, in the file's order: where a cut may start or end.
  std::vector<std::string> tensor_names() const;

 private:
  friend class Session;
  explicit Model(std::shared_ptr<const ModelData> data);
  std::shared_ptr<const ModelData> data_;
};

/// What a file declares about an input or an output.
struct TensorInfo {
  struct Dimension {
    std::int64_t size = -1;  ///< -1 if it varies.
    std::string name = {};   ///< Such as "batch". May be empty.
  };
  std::string name;
  /// As in `ImportReport::element_types`. Empty if the file does not say.
  std::string element_type = {};
  std::optional<std::vector<Dimension>> shape = {};
};

struct SessionOptions {
  Precision precision = Precision::f32;
  /// How many sets of shapes stay compiled. The one that has waited longest for a run goes first.
  std::size_t compiled_shapes = 8;
  /// Sessions with one seed draw the same random numbers, on any device. Each run draws new ones.
  std::uint64_t seed = 0;
  /// A cut, as in `ImportOptions`.
  std::vector<std::string> from = {};
  std::vector<std::string> to = {};
};

struct SessionReport {
  /// For the shapes of the latest run. It has the type of each output, declared or not.
  ImportReport import = {};
  /// What that run ran on the device, in order. There are several where sizes depend on the data.
  std::vector<Executable> stages = {};
  /// How many graphs the session has compiled in all.
  std::uint64_t compilations = 0;
};

/// Runs a model on inputs of any shape, and compiles for each new one. For one thread at a time.
class PUMICE_API Session {
 public:
  /// One error of kind `unsupported` lists every op that is missing.
  Session(const std::string& path, const Device& device, const SessionOptions& options = {});
  Session(const Model& model, const Device& device, const SessionOptions& options = {});
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  /// Those that `run` needs. An input with a default in the file is not listed, but may be given.
  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;

  /// Gives the outputs in order. An input may have another dtype than the model's, if it converts as an example does.
  NamedTensors run(const NamedTensors& inputs);
  SessionReport report() const;

 private:
  std::unique_ptr<SessionData> data_;
};

/// The ONNX ops that import, in alphabetical order.
PUMICE_API std::vector<std::string> supported_ops();

}  // namespace pumice::onnx
