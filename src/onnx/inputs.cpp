#include "onnx/inputs.h"

#include <algorithm>

#include "core/check.h"
#include "core/text.h"

namespace pumice::onnx {
namespace {

/// Files reuse a name, such as "?", for axes that differ, so the given tensors may have several sizes for one.
using DimensionSizes = std::map<std::string, std::set<std::int64_t>>;

const Tensor* given_tensor(const ImportOptions& options, const std::string& name) {
  if (options.constants.contains(name)) return &options.constants.at(name);
  return options.examples.contains(name) ? &options.examples.at(name) : nullptr;
}

/// The model's inputs, and then the tensors that the cut starts from.
std::vector<ValueSpec> candidate_inputs(const GraphSpec& graph, const ImportOptions& options) {
  std::set<std::string> initialized;
  for (const TensorSpec& initializer : graph.initializers) initialized.insert(initializer.name);
  std::vector<ValueSpec> inputs;
  for (const ValueSpec& input : graph.inputs) {
    // An initializer under an input's name is that input's default.
    if (!initialized.contains(input.name) || given_tensor(options, input.name) != nullptr) inputs.push_back(input);
  }
  for (const std::string& name : options.from) {
    if (std::ranges::count(inputs, name, &ValueSpec::name) == 0) inputs.push_back(declaration_of(graph, name));
  }
  return inputs;
}

bool has_dimension(const ValueSpec& input, const std::string& name) {
  return input.shape && std::ranges::count(*input.shape, name, &DimensionSpec::name) > 0;
}

void check_option_names(const std::vector<ValueSpec>& inputs, const ImportOptions& options) {
  for (const NamedTensors* tensors : {&options.examples, &options.constants}) {
    for (const auto& entry : *tensors) {
      PUMICE_CHECK(std::ranges::count(inputs, entry.first, &ValueSpec::name) > 0,
                   "the model has no input '{}'; its inputs are {}", entry.first,
                   join(inputs, [](const ValueSpec& input) { return "'" + input.name + "'"; }));
    }
  }
  for (const auto& entry : options.dimensions) {
    const auto has_it = [&](const ValueSpec& input) { return has_dimension(input, entry.first); };
    PUMICE_CHECK(!entry.first.empty() && std::ranges::any_of(inputs, has_it), "no input has a dimension named '{}'",
                 entry.first);
    PUMICE_CHECK(entry.second >= 0, "dimension '{}' cannot be {}", entry.first, entry.second);
  }
}

std::string describe_dimension(const DimensionSpec& dimension) {
  if (dimension.size) return std::to_string(*dimension.size);
  return dimension.name.empty() ? "?" : dimension.name;
}

void take_dimension_sizes(const ValueSpec& input, const Shape& given, DimensionSizes& sizes) {
  if (!input.shape) return;
  const auto fits = [](const DimensionSpec& declared, std::int64_t size) {
    return declared.size.value_or(size) == size;
  };
  PUMICE_CHECK(std::ranges::equal(*input.shape, given, fits), "input '{}' has the shape [{}], but it was given {}",
               input.name, join(*input.shape, describe_dimension), to_string(given));
  for (std::size_t axis = 0; axis < given.size(); ++axis) {
    const std::string& name = (*input.shape)[axis].name;
    if (!name.empty()) sizes[name].insert(given[axis]);
  }
}

/// These sizes decide the inputs that have no tensor. One that all the tensors contradict is the caller's mistake.
void take_explicit_sizes(const std::vector<ValueSpec>& inputs, const ImportOptions& options, DimensionSizes& sizes) {
  for (const auto& [name, size] : options.dimensions) {
    std::set<std::int64_t>& found = sizes[name];
    for (const ValueSpec& input : inputs) {
      if (found.size() != 1 || !has_dimension(input, name) || given_tensor(options, input.name) == nullptr) continue;
      PUMICE_CHECK(found.contains(size), "dimension '{}' is {} in input '{}', but {} elsewhere", name, *found.begin(),
                   input.name, size);
    }
    found = {size};
  }
}

ElementType declared_type(const ValueSpec& input) {
  return require_element_type(input.element_type, "input '" + input.name + "'");
}

BoundInput bound_by_tensor(const ValueSpec& input, const Tensor& given) {
  PUMICE_CHECK(std::ssize(given.shape()) <= max_rank, "input '{}' has more than {} axes", input.name, max_rank);
  const ElementType type = input.element_type == 0 ? element_type_of(given.dtype()) : declared_type(input);
  const std::string inexact = formats::first_inexact_entry(given, storage_of(type));
  PUMICE_CHECK(inexact.empty(), "input '{}' is {}, but it was given {}, and {} does not convert exactly", input.name,
               storage_of(type).name, to_string(given.dtype()), inexact);
  return {input.name, type, given.shape()};
}

void check_dimensions_are_bound(const std::vector<ValueSpec>& inputs, const DimensionSizes& sizes) {
  std::set<std::string> unbound;
  std::vector<std::string> users;
  for (const ValueSpec& input : inputs) {
    bool uses_one = false;
    for (const DimensionSpec& dimension : input.shape.value_or(std::vector<DimensionSpec>())) {
      if (dimension.size || dimension.name.empty() || sizes.contains(dimension.name)) continue;
      unbound.insert("'" + dimension.name + "'");
      uses_one = true;
    }
    if (uses_one) users.push_back(fmt::format("'{}' [{}]", input.name, join(*input.shape, describe_dimension)));
  }
  PUMICE_CHECK(unbound.empty(), "dimensions that are not bound: {}. Give their sizes, or tensors for the inputs {}",
               join(unbound, std::identity()), join(users, std::identity()));
}

BoundInput bound_by_declaration(const ValueSpec& input, const DimensionSizes& sizes) {
  if (!input.shape || input.element_type == 0) {
    fail(ErrorKind::invalid_argument, "the model does not declare the type of '{}': give a tensor for it", input.name);
  }
  BoundInput bound{input.name, declared_type(input), {}};
  for (const DimensionSpec& dimension : *input.shape) {
    PUMICE_CHECK(dimension.size || !dimension.name.empty(), "input '{}' has the shape [{}]: give a tensor for it",
                 input.name, join(*input.shape, describe_dimension));
    const std::set<std::int64_t> found = dimension.size ? std::set{*dimension.size} : sizes.at(dimension.name);
    PUMICE_CHECK(found.size() == 1,
                 "dimension '{}' has the sizes {} in the given tensors: give a tensor for input '{}'", dimension.name,
                 join(found, [](std::int64_t size) { return std::to_string(size); }), input.name);
    bound.shape.push_back(*found.begin());
  }
  return bound;
}

}  // namespace

ValueSpec declaration_of(const GraphSpec& graph, const std::string& name) {
  for (const auto* list : {&graph.inputs, &graph.intermediates, &graph.outputs}) {
    const auto found = std::ranges::find(*list, name, &ValueSpec::name);
    if (found != list->end()) return *found;
  }
  return {.name = name};
}

std::vector<ValueSpec> required_inputs(const GraphSpec& graph, const Cut& cut, const ImportOptions& options) {
  std::vector<ValueSpec> inputs = candidate_inputs(graph, options);
  check_option_names(inputs, options);
  if (!options.from.empty() || !options.to.empty()) {
    std::erase_if(inputs, [&](const ValueSpec& input) { return !cut.reads.contains(input.name); });
  }
  return inputs;
}

std::vector<BoundInput> bind_inputs(const GraphSpec& graph, const Cut& cut, const ImportOptions& options) {
  const std::vector<ValueSpec> inputs = required_inputs(graph, cut, options);
  DimensionSizes sizes;
  for (const ValueSpec& input : inputs) {
    if (!input.is_tensor) fail(ErrorKind::unsupported, "input '{}' is not a dense tensor", input.name);
    if (const Tensor* given = given_tensor(options, input.name)) take_dimension_sizes(input, given->shape(), sizes);
  }
  take_explicit_sizes(inputs, options, sizes);
  check_dimensions_are_bound(inputs, sizes);
  std::vector<BoundInput> bound;
  for (const ValueSpec& input : inputs) {
    const Tensor* given = given_tensor(options, input.name);
    bound.push_back(given ? bound_by_tensor(input, *given) : bound_by_declaration(input, sizes));
  }
  return bound;
}

}  // namespace pumice::onnx
