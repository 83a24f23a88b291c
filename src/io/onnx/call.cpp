#include "io/onnx/call.h"

#include <algorithm>

#include "io/onnx/importer.h"
#include "io/onnx/ops/common.h"

namespace pumice::onnx {

Call::Call(Importer& importer, const NodeSpec& node)
    : importer_(importer), node_(node), inputs_read_(node.inputs.size()), attributes_read_(node.attributes.size()) {}

const ModelSpec& Call::model() const { return importer_.model(); }
Graph& Call::graph() const { return importer_.graph(); }
Tensor Call::load(const TensorSpec& tensor) const { return importer_.initializers().load(tensor); }
Values Call::inline_branch(const GraphSpec& branch) const { return importer_.inline_branch(branch); }

bool Call::has_input(int index) const { return index < std::ssize(node_.inputs) && !node_.inputs[index].empty(); }

Value Call::input(int index) {
  if (!has_input(index)) fail(ErrorKind::invalid_file, "operand {} is missing", index);
  inputs_read_[index] = true;
  return importer_.lookup(node_.inputs[index]);
}

Values Call::all_inputs() {
  Values values{input(0)};
  for (int index = 1; index < std::ssize(node_.inputs); ++index) values.push_back(input(index));
  return values;
}

Tensor Call::fold(const Value& value) const { return importer_.folder().fold(value); }

bool Call::is_constant(int index) { return importer_.folder().is_constant(input(index)); }

std::optional<Tensor> Call::known_if_constant(int index) { return importer_.folder().try_fold(input(index)); }

Integers Call::known_integers(int index) {
  const Value list = input(index);
  PUMICE_CHECK(is_index(list.dtype()) && list.rank() <= 1, "operand {} must be a list of integers, but it is {}", index,
               to_string(list.type()));
  return known(index).to_vector<std::int64_t>();
}

double Call::known_number(int index) {
  const DType dtype = as_scalar(input(index)).dtype();
  const Tensor number = known(index);
  return is_float(dtype) ? double{number.to_vector<float>()[0]}
                         : static_cast<double>(number.to_vector<std::int64_t>()[0]);
}

std::optional<Integers> Call::integers_or_input(const char* name, int index) {
  return has_input(index) ? known_integers(index) : find<Integers>(name);
}

const AttributeSpec* Call::read_attribute(const char* name) {
  const auto found = std::ranges::find(node_.attributes, name, &AttributeSpec::name);
  if (found == node_.attributes.end()) return nullptr;
  attributes_read_[found - node_.attributes.begin()] = true;
  return &*found;
}

std::string_view Call::choice(const char* name, std::initializer_list<std::string_view> choices) {
  const std::optional<std::string> word = find<std::string>(name);
  if (!word) return *choices.begin();
  const auto* found = std::ranges::find(choices, *word);
  if (found == choices.end()) fail(ErrorKind::unsupported, "{} '{}' is not supported", name, *word);
  return *found;
}

int Call::axis(std::int64_t fallback, int rank) { return from_front(integer("axis", fallback), rank); }

void Call::check_everything_was_read() const {
  for (int i = 0; i < std::ssize(inputs_read_); ++i) {
    if (has_input(i) && !inputs_read_[i]) fail(ErrorKind::unsupported, "operand {} is not supported", i);
  }
  for (std::size_t i = 0; i < attributes_read_.size(); ++i) {
    if (!attributes_read_[i]) fail(ErrorKind::unsupported, "attribute '{}' is not supported", node_.attributes[i].name);
  }
}

}  // namespace pumice::onnx
