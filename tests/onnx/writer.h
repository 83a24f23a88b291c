#pragma once

// Writes ONNX models in protobuf's wire format, for tests that need one that no exporter would make.
// Each function gives one field of its parent message, so parts join with `+`.

#include <cstdint>
#include <string>
#include <vector>

namespace pumice::onnx::writer {

using Bytes = std::string;
using Names = std::vector<std::string>;

enum ElementCode {
  f32 = 1,
  u16 = 4,
  i16 = 5,
  i32 = 6,
  i64 = 7,
  boolean = 9,
  f16 = 10,
  f64 = 11,
  u32 = 12,
  u64 = 13,
  float8e4m3fn = 17
};

// Parts of a node.
Bytes integer_attribute(const std::string& name, std::int64_t value);
Bytes integers_attribute(const std::string& name, const std::vector<std::int64_t>& values);
Bytes real_attribute(const std::string& name, float value);
Bytes text_attribute(const std::string& name, const std::string& value);
Bytes graph_attribute(const std::string& name, const Bytes& graph);
Bytes node_name(const std::string& name);
Bytes domain(const std::string& name);

// Parts of an initializer.
template <class T>
Bytes bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}
Bytes raw_data(const Bytes& contents);
Bytes external_data(const std::string& location, const std::string& offset = "0");

// Parts of a graph.
Bytes node(const std::string& op, const Names& inputs, const Names& outputs, const Bytes& attributes = {});
/// A dimension is a number or a name.
Bytes input(const std::string& name, int element_type, const Names& dimensions);
Bytes output(const std::string& name);
Bytes initializer(const std::string& name, int element_type, const std::vector<std::int64_t>& shape, const Bytes& data);
Bytes floats(const std::string& name, const std::vector<float>& values);
Bytes integers(const std::string& name, const std::vector<std::int64_t>& values);

Bytes model(const Bytes& graph, int opset = 18);

}  // namespace pumice::onnx::writer
