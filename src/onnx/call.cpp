#include "onnx/call.h"

#include <algorithm>

#include "onnx/importer.h"
#include "onnx/ops/common.h"

namespace pumice::onnx {
namespace {

std::vector<Typed> operands_of(Importer& importer, const NodeSpec& node) {
  std::vector<Typed> operands;
  operands.reserve(node.inputs.size());
  for (const std::string& name : node.inputs) operands.push_back(name.empty() ? Typed() : importer.lookup(name));
  return operands;
}

}  // namespace

Call::Call(Importer& importer, const NodeSpec& node)
    : importer_(importer),
      node_(node),
      operands_(operands_of(importer, node)),
      rules_(node, operands_),
      prepared_(node.inputs.size()),
      inputs_read_(node.inputs.size()),
      attributes_read_(node.attributes.size()) {}

const ModelSpec& Call::model() const { return importer_.model(); }
Graph& Call::graph() const { return importer_.graph(); }
Typed Call::load(const TensorSpec& tensor) const { return importer_.constant(tensor); }

std::vector<Typed> Call::inline_branch(const GraphSpec& branch) const { return importer_.inline_branch(branch, {}); }

std::vector<Typed> Call::inline_iteration(const GraphSpec& body, const std::vector<Typed>& arguments) const {
  return importer_.inline_iteration(body, arguments);
}

Values Call::on_host(const Values& operands, HostFunction function) const {
  return importer_.on_host(node_.op, operands, std::move(function), false);
}

bool Call::is_near_host(const Value& operand) const { return importer_.is_near_host(operand); }

Value Call::drawn_on_host(HostFunction function) const {
  return importer_.on_host(node_.op, {}, std::move(function), true)[0];
}

bool Call::has_input(int index) const { return index < std::ssize(node_.inputs) && !node_.inputs[index].empty(); }

const Typed& Call::typed_input(int index) {
  if (!has_input(index)) fail(ErrorKind::invalid_file, "operand {} is missing", index);
  inputs_read_[index] = true;
  return operands_[index];
}

Value Call::input(int index) {
  const Typed& operand = typed_input(index);
  if (!prepared_[index]) prepared_[index] = rules_.operand(operand);
  return prepared_[index];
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

Values Call::returning(const std::vector<Typed>& results) {
  Values values;
  for (const Typed& result : results) {
    values.push_back(result.value);
    result_types_.push_back(result.type);
  }
  return values;
}

ElementType Call::implied_type(DType dtype) const {
  for (std::size_t i = 0; i < prepared_.size(); ++i) {
    if (prepared_[i] && prepared_[i].dtype() == dtype) return operands_[i].type;
  }
  return element_type_of(dtype);
}

std::vector<Typed> Call::finish(const Values& results) {
  check_everything_was_read();
  std::vector<Typed> tensors(results.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!results[i]) continue;
    tensors[i] = rules_.result(results[i], result_types_.empty() ? implied_type(results[i].dtype()) : result_types_[i]);
  }
  return tensors;
}

void Call::check_everything_was_read() const {
  for (int i = 0; i < std::ssize(inputs_read_); ++i) {
    if (has_input(i) && !inputs_read_[i]) fail(ErrorKind::unsupported, "operand {} is not supported", i);
  }
  for (std::size_t i = 0; i < attributes_read_.size(); ++i) {
    if (!attributes_read_[i]) fail(ErrorKind::unsupported, "attribute '{}' is not supported", node_.attributes[i].name);
  }
}

}  // namespace pumice::onnx
