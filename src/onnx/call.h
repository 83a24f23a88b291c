#pragma once

#include <pumice/ops.h>

#include <initializer_list>
#include <string_view>

#include "core/check.h"
#include "onnx/stages.h"
#include "onnx/type_rules.h"

namespace pumice::onnx {

class Importer;

using Values = std::vector<Value>;
using Integers = std::vector<std::int64_t>;

/// One ONNX node, as its converter sees it. An operand or attribute that the converter never reads is an error,
/// so that nothing is ignored by accident.
class Call {
 public:
  Call(Importer& importer, const NodeSpec& node);

  const std::string& op() const { return node_.op; }
  const ModelSpec& model() const;
  std::int64_t opset() const { return model().opset; }
  Graph& graph() const;
  Value constant(const Tensor& tensor) const { return graph().constant(tensor); }

  int input_count() const { return static_cast<int>(node_.inputs.size()); }
  bool has_input(int index) const;
  /// An operand in the form that the op's `TypeRules` give it.
  Value input(int index);
  /// Makes `input` give this, for a converter that goes on in another one.
  void replace_input(int index, const Value& value) { prepared_.at(index) = value; }
  /// An operand as it stands, with its element type.
  const Typed& typed_input(int index);
  bool is_uint64(int index) { return typed_input(index).type == ElementType::uint64; }
  /// An empty Value for an operand that is left out.
  Value optional_input(int index) { return has_input(index) ? input(index) : Value(); }
  /// At least one.
  Values all_inputs();
  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  bool wants_output(int index) const { return index < output_count() && !node_.outputs[index].empty(); }

  /// The contents of an operand that decides a shape. In a session this ends a stage; in a single graph, the
  /// inputs behind it are bound as constants.
  Tensor known(int index) { return fold(input(index)); }
  Tensor fold(const Value& value) const;
  Integers known_integers(int index);
  /// The same for an operand of one element.
  double known_number(int index);
  /// Whether an operand depends on no graph input. This computes nothing.
  bool is_constant(int index);
  /// The contents of an operand, if they depend on no graph input.
  std::optional<Tensor> known_if_constant(int index);
  /// A list that older opsets give as an attribute and newer ones as an operand.
  std::optional<Integers> integers_or_input(const char* name, int index);

  /// T is one of the types in `AttributeSpec::value`.
  template <class T>
  std::optional<T> find(const char* name) {
    const AttributeSpec* attribute = read_attribute(name);
    if (attribute == nullptr) return std::nullopt;
    const T* value = std::get_if<T>(&attribute->value);
    if (value == nullptr) fail(ErrorKind::invalid_file, "attribute '{}' has the wrong type", name);
    return *value;
  }
  template <class T>
  T require(const char* name) {
    std::optional<T> value = find<T>(name);
    if (!value) fail(ErrorKind::invalid_file, "attribute '{}' is missing", name);
    return *std::move(value);
  }
  std::int64_t integer(const char* name, std::int64_t fallback) { return find<std::int64_t>(name).value_or(fallback); }
  bool flag(const char* name, bool fallback = false) { return integer(name, fallback ? 1 : 0) != 0; }
  double real(const char* name, float fallback) { return find<float>(name).value_or(fallback); }
  /// One of `choices`, the first by default.
  std::string_view choice(const char* name, std::initializer_list<std::string_view> choices);
  /// The attribute "axis", counted from the front of a tensor of `rank` axes.
  int axis(std::int64_t fallback, int rank);
  /// For an attribute that cannot change the result.
  void ignore(const char* name) { read_attribute(name); }

  /// Any tensor of the model, such as an attribute, as a constant.
  Typed load(const TensorSpec& tensor) const;
  std::vector<Typed> inline_branch(const GraphSpec& branch) const;
  std::vector<Typed> inline_iteration(const GraphSpec& body, const std::vector<Typed>& arguments) const;
  /// For an op whose results' sizes depend on the values of its operands.
  Values on_host(const Values& operands, HostFunction function) const;
  /// Whether `on_host` could take this operand without ending a stage on the device.
  bool is_near_host(const Value& operand) const;
  /// For the key of random numbers, which each run draws anew.
  Value drawn_on_host(HostFunction function) const;

  /// For a converter to return, where its results' types are not those of the first operands of the same dtypes.
  Values returning(const std::vector<Typed>& results);
  /// What the converter returned, as ONNX tensors. Throws if it left something unread.
  std::vector<Typed> finish(const Values& results);
  bool keeps_f32() const { return rules_.keeps_f32(); }

 private:
  void check_everything_was_read() const;
  const AttributeSpec* read_attribute(const char* name);
  ElementType implied_type(DType dtype) const;

  Importer& importer_;
  const NodeSpec& node_;
  std::vector<Typed> operands_;
  TypeRules rules_;
  Values prepared_;  ///< What `input` gave.
  std::vector<ElementType> result_types_;
  std::vector<bool> inputs_read_;
  std::vector<bool> attributes_read_;
};

}  // namespace pumice::onnx
