// The field numbers are those of onnx.proto.

#include "onnx/writer.h"

#include <cctype>

namespace pumice::onnx::writer {
namespace {

Bytes varint(std::uint64_t value) {
  Bytes bytes;
  for (; value >= 128; value >>= 7) bytes += static_cast<char>(value | 128);
  return bytes + static_cast<char>(value);
}

Bytes field(int number, std::int64_t value) { return varint(number << 3) + varint(value); }
Bytes field(int number, const Bytes& value) { return varint(number << 3 | 2) + varint(value.size()) + value; }

template <class T>
Bytes repeated(int number, const std::vector<T>& values) {
  Bytes bytes;
  for (const T& value : values) bytes += field(number, value);
  return bytes;
}

Bytes attribute(const std::string& name, int kind, const Bytes& value) {
  return field(5, field(1, name) + field(20, kind) + value);
}

}  // namespace

Bytes integer_attribute(const std::string& name, std::int64_t value) { return attribute(name, 2, field(3, value)); }
Bytes text_attribute(const std::string& name, const std::string& value) { return attribute(name, 3, field(4, value)); }
Bytes graph_attribute(const std::string& name, const Bytes& graph) { return attribute(name, 5, field(6, graph)); }
Bytes node_name(const std::string& name) { return field(3, name); }
Bytes domain(const std::string& name) { return field(7, name); }

Bytes real_attribute(const std::string& name, float value) {
  constexpr int four_byte_wire_type = 5;
  return attribute(name, 1, varint(2 << 3 | four_byte_wire_type) + bytes_of(std::vector{value}));
}

Bytes integers_attribute(const std::string& name, const std::vector<std::int64_t>& values) {
  return attribute(name, 7, repeated(8, values));
}

Bytes raw_data(const Bytes& contents) { return field(9, contents); }

Bytes external_data(const std::string& location, const std::string& offset) {
  return field(13, field(1, "location") + field(2, location)) + field(13, field(1, "offset") + field(2, offset)) +
         field(14, 1);
}

Bytes node(const std::string& op, const Names& inputs, const Names& outputs, const Bytes& attributes) {
  return field(1, repeated(1, inputs) + repeated(2, outputs) + field(4, op) + attributes);
}

Bytes input(const std::string& name, int element_type, const Names& dimensions) {
  Bytes shape;
  for (const std::string& size : dimensions) {
    shape += field(1, std::isdigit(size[0]) != 0 ? field(1, std::stoll(size)) : field(2, size));
  }
  return field(11, field(1, name) + field(2, field(1, field(1, element_type) + field(2, shape))));
}

Bytes output(const std::string& name) { return field(12, field(1, name)); }

Bytes initializer(const std::string& name, int element_type, const std::vector<std::int64_t>& shape,
                  const Bytes& data) {
  return field(5, repeated(1, shape) + field(2, element_type) + field(8, name) + data);
}

Bytes floats(const std::string& name, const std::vector<float>& values) {
  return initializer(name, f32, {std::ssize(values)}, raw_data(bytes_of(values)));
}

Bytes integers(const std::string& name, const std::vector<std::int64_t>& values) {
  return initializer(name, i64, {std::ssize(values)}, raw_data(bytes_of(values)));
}

Bytes model(const Bytes& graph, int opset) { return field(1, 8) + field(7, graph) + field(8, field(2, opset)); }

}  // namespace pumice::onnx::writer
