// The one file that includes protobuf.

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <charconv>
#include <limits>

#include "core/check.h"
#include "onnx/element_types.h"
#include "onnx/spec.h"

namespace pumice::onnx {
namespace {

namespace proto = ::ONNX_NAMESPACE;

template <class Message>
Message parse_message(std::string_view bytes, const char* what) {
  if (bytes.size() > std::numeric_limits<int>::max()) {
    fail(ErrorKind::invalid_file, "an ONNX {} cannot pass 2 GiB; larger weights go in external data", what);
  }
  Message message;
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    fail(ErrorKind::invalid_file, "not an ONNX {}: the protobuf is malformed, cut short or nested too deeply", what);
  }
  return message;
}

template <class Items, class Read>
auto read_each(Items& items, Read read) {
  std::vector<decltype(read(*items.begin()))> results;
  results.reserve(items.size());
  for (auto& item : items) results.push_back(read(item));
  return results;
}

void check_stored_rank(int rank, const std::string& name) {
  if (rank > max_rank) fail(ErrorKind::unsupported, "'{}' has {} axes; the limit is {}", name, rank, max_rank);
}

void check_stored_count(std::size_t found, std::size_t expected, const char* unit, const TensorSpec& spec,
                        ElementType type) {
  if (found == expected) return;
  fail(ErrorKind::invalid_file, "tensor '{}' is {}{}, which takes {} {}, but it has {}", spec.name,
       storage_of(type).name, to_string(spec.shape), expected, unit, found);
}

/// Takes the bytes out of the message, so that weights are not held twice.
Tensor take_raw_data(proto::TensorProto& tensor, const TensorSpec& spec, ElementType type) {
  check_stored_count(tensor.raw_data().size(), element_count(spec.shape) * storage_of(type).bytes, "bytes", spec, type);
  const auto bytes = std::make_shared<const std::string>(std::move(*tensor.mutable_raw_data()));
  return Tensor::wrap({DType::u8, {std::ssize(*bytes)}}, bytes->data(), bytes);
}

template <class Stored, class Field>
Tensor copy_field(const Field& field, const TensorSpec& spec, ElementType type) {
  check_stored_count(field.size(), element_count(spec.shape), "values", spec, type);
  Tensor bytes(DType::u8, {field.size(), sizeof(Stored)});
  std::ranges::transform(field, static_cast<Stored*>(bytes.mutable_data()),
                         [](auto value) { return static_cast<Stored>(value); });
  return bytes;
}

Tensor read_typed_field(const proto::TensorProto& tensor, const TensorSpec& spec, ElementType type) {
  switch (type) {
    case ElementType::float32: return copy_field<float>(tensor.float_data(), spec, type);
    case ElementType::float64: return copy_field<double>(tensor.double_data(), spec, type);
    case ElementType::int64: return copy_field<std::int64_t>(tensor.int64_data(), spec, type);
    case ElementType::uint64: return copy_field<std::uint64_t>(tensor.uint64_data(), spec, type);
    case ElementType::uint32: return copy_field<std::uint32_t>(tensor.uint64_data(), spec, type);
    case ElementType::int32: return copy_field<std::int32_t>(tensor.int32_data(), spec, type);
    case ElementType::boolean: return copy_field<bool>(tensor.int32_data(), spec, type);
    case ElementType::int8:
    case ElementType::uint8: return copy_field<std::uint8_t>(tensor.int32_data(), spec, type);
    default: return copy_field<std::uint16_t>(tensor.int32_data(), spec, type);
  }
}

std::uint64_t read_byte_count(const proto::StringStringEntryProto& entry, const std::string& name) {
  const std::string& text = entry.value();
  std::uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size()) {
    fail(ErrorKind::invalid_file, "tensor '{}' has the external {} '{}'", name, entry.key(), text);
  }
  return count;
}

ExternalData read_external_data(const proto::TensorProto& tensor) {
  ExternalData external;
  for (const auto& entry : tensor.external_data()) {
    if (entry.key() == "location") external.location = entry.value();
    if (entry.key() == "offset") external.offset = read_byte_count(entry, tensor.name());
    if (entry.key() == "length") external.length = read_byte_count(entry, tensor.name());
  }
  return external;
}

TensorSpec read_tensor(proto::TensorProto& tensor) {
  check_stored_rank(tensor.dims_size(), tensor.name());
  TensorSpec spec{tensor.name(), tensor.data_type(), {tensor.dims().begin(), tensor.dims().end()}, {}};
  try {
    element_count(spec.shape);
  } catch (const Error& error) {
    fail(ErrorKind::invalid_file, "tensor '{}': {}", spec.name, error.what());
  }
  const std::optional<ElementType> type = find_element_type(spec.element_type);
  if (!type) return spec;
  if (tensor.data_location() == proto::TensorProto::EXTERNAL) {
    spec.contents = read_external_data(tensor);
  } else {
    spec.contents = tensor.has_raw_data() ? take_raw_data(tensor, spec, *type) : read_typed_field(tensor, spec, *type);
  }
  return spec;
}

DimensionSpec read_dimension(const proto::TensorShapeProto::Dimension& dimension) {
  // Some exporters write -1 for a size that they do not know.
  if (dimension.has_dim_value() && dimension.dim_value() >= 0) return {dimension.dim_value(), {}};
  return {std::nullopt, dimension.dim_param()};
}

ValueSpec read_value(const proto::ValueInfoProto& value) {
  const auto& type = value.type().tensor_type();
  ValueSpec spec{value.name(), value.type().has_tensor_type() || !value.has_type(), type.elem_type(), {}};
  check_stored_rank(type.shape().dim_size(), value.name());
  if (type.has_shape()) spec.shape = read_each(type.shape().dim(), read_dimension);
  return spec;
}

GraphSpec read_graph(proto::GraphProto& graph);

AttributeSpec read_attribute(proto::AttributeProto& attribute) {
  using Kind = proto::AttributeProto;
  const std::string& name = attribute.name();
  switch (attribute.type()) {
    case Kind::INT: return {name, std::int64_t{attribute.i()}};
    case Kind::FLOAT: return {name, attribute.f()};
    case Kind::STRING: return {name, attribute.s()};
    case Kind::INTS: return {name, std::vector<std::int64_t>(attribute.ints().begin(), attribute.ints().end())};
    case Kind::FLOATS: return {name, std::vector<float>(attribute.floats().begin(), attribute.floats().end())};
    case Kind::STRINGS: return {name, std::vector<std::string>(attribute.strings().begin(), attribute.strings().end())};
    case Kind::TENSOR: return {name, read_tensor(*attribute.mutable_t())};
    case Kind::GRAPH: return {name, std::make_shared<const GraphSpec>(read_graph(*attribute.mutable_g()))};
    default: return {name, {}};
  }
}

bool is_default_domain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

NodeSpec read_node(proto::NodeProto& node) {
  return {node.name(),
          is_default_domain(node.domain()) ? node.op_type() : node.domain() + "." + node.op_type(),
          {node.input().begin(), node.input().end()},
          {node.output().begin(), node.output().end()},
          read_each(*node.mutable_attribute(), read_attribute)};
}

GraphSpec read_graph(proto::GraphProto& graph) {
  if (graph.sparse_initializer_size() > 0) fail(ErrorKind::unsupported, "sparse initializers are not supported");
  return {graph.name(),
          read_each(*graph.mutable_node(), read_node),
          read_each(*graph.mutable_initializer(), read_tensor),
          read_each(graph.input(), read_value),
          read_each(graph.output(), read_value),
          read_each(graph.value_info(), read_value)};
}

}  // namespace

ModelSpec parse_model(std::string_view bytes) {
  auto model = parse_message<proto::ModelProto>(bytes, "model");
  if (!model.has_graph()) fail(ErrorKind::invalid_file, "not an ONNX model: it has no graph");
  ModelSpec spec{0, model.producer_name(), read_graph(*model.mutable_graph())};
  for (const auto& opset : model.opset_import()) {
    if (is_default_domain(opset.domain())) spec.opset = opset.version();
  }
  return spec;
}

TensorSpec parse_tensor(std::string_view bytes) {
  auto tensor = parse_message<proto::TensorProto>(bytes, "tensor");
  return read_tensor(tensor);
}

}  // namespace pumice::onnx
