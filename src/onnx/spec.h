#pragma once

// An ONNX file as plain structs, so that only parse.cpp needs protobuf.

#include <pumice/tensor.h>

#include <optional>
#include <string_view>
#include <variant>

namespace pumice::onnx {

constexpr int max_rank = 16;

struct ExternalData {
  std::string location;
  std::uint64_t offset = 0;
  std::optional<std::uint64_t> length;
};

/// A stored tensor. One that Pumice cannot hold is an error only when something reads it.
struct TensorSpec {
  std::string name;
  std::int64_t element_type = 0;  ///< ONNX's code.
  Shape shape;
  /// The tensor is the stored bytes, as u8.
  std::variant<std::monostate, Tensor, ExternalData> contents;
};

struct DimensionSpec {
  std::optional<std::int64_t> size;
  std::string name;
};

/// What a file declares about a tensor.
struct ValueSpec {
  std::string name;
  bool is_tensor = true;  ///< False for sequences, maps, optionals and sparse tensors.
  std::int64_t element_type = 0;
  std::optional<std::vector<DimensionSpec>> shape;
};

struct GraphSpec;
using Subgraph = std::shared_ptr<const GraphSpec>;

struct AttributeSpec {
  std::string name;
  /// `monostate` stands for the kinds that no supported op takes.
  std::variant<std::monostate, std::int64_t, float, std::string, std::vector<std::int64_t>, std::vector<float>,
               std::vector<std::string>, TensorSpec, Subgraph>
      value;
};

struct NodeSpec {
  std::string name;
  std::string op;                   ///< With "domain." in front, outside the default domain.
  std::vector<std::string> inputs;  ///< An empty name is an operand that is left out.
  std::vector<std::string> outputs;
  std::vector<AttributeSpec> attributes;
};

struct GraphSpec {
  std::string name;
  std::vector<NodeSpec> nodes;
  std::vector<TensorSpec> initializers;
  std::vector<ValueSpec> inputs;
  std::vector<ValueSpec> outputs;
  std::vector<ValueSpec> intermediates;
};

struct ModelSpec {
  std::int64_t opset = 0;  ///< Of the default domain; 0 if the model does not use it.
  std::string producer;
  GraphSpec graph;
};

// Exported for the tests, which read ONNX's cases with them.

/// Throws `invalid_file` unless `bytes` is a ModelProto.
PUMICE_API ModelSpec parse_model(std::string_view bytes);
/// The same for a TensorProto.
PUMICE_API TensorSpec parse_tensor(std::string_view bytes);
/// The values of a tensor that is not external data, in the dtype that holds its type.
PUMICE_API Tensor load_embedded(const TensorSpec& tensor);

}  // namespace pumice::onnx
