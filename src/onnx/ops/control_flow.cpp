// A graph has no branches or loops. The import takes the branch that the data takes, and unrolls a loop.

#include <algorithm>

#include "onnx/ops/common.h"

namespace pumice::onnx {
namespace {

using TypedList = std::vector<Typed>;

/// Only the branch that is taken enters the graph, so the two may differ in shape.
Values convert_if(Call& call) {
  const auto then_branch = call.require<Subgraph>("then_branch");
  const auto else_branch = call.require<Subgraph>("else_branch");
  return call.returning(call.inline_branch(call.known_number(0) != 0 ? *then_branch : *else_branch));
}

TypedList typed_operands(Call& call, int first, int end) {
  TypedList operands;
  for (int index = first; index < end; ++index) operands.push_back(call.typed_input(index));
  return operands;
}

Typed stacked(const TypedList& parts, std::int64_t axis) {
  const int position = from_front(axis, parts[0].value.rank() + 1);
  Values values;
  for (const Typed& part : parts) values.push_back(unsqueeze(part.narrowed(), position));
  return {concat(values, position), parts[0].type};
}

/// What no iterations give: the declared shape, behind an axis of 0.
Typed stack_of_nothing(const Call& call, const ValueSpec& declared, std::int64_t axis) {
  const ElementType type = require_element_type(declared.element_type, "output '" + declared.name + "' of the body");
  Shape shape;
  for (const DimensionSpec& size : declared.shape.value_or(std::vector<DimensionSpec>())) {
    shape.push_back(size.size.value_or(0));
  }
  shape.insert(shape.begin() + from_front(axis, static_cast<int>(shape.size()) + 1), 0);
  return {call.constant(Tensor(holder_of(type), shape)), type};
}

/// Unrolls a body whose first outputs carry over to the next iteration, and whose others pile up.
class Unrolling {
 public:
  Unrolling(Call& call, TypedList initial)
      : call_(call), body_(call.require<Subgraph>("body")), carried_(std::move(initial)) {
    if (body_->outputs.size() < carried_.size()) fail(ErrorKind::invalid_file, "the body has too few outputs");
    piles_.resize(body_->outputs.size() - carried_.size());
  }

  const TypedList& carried() const { return carried_; }
  std::size_t pile_count() const { return piles_.size(); }

  void iterate(TypedList before, const TypedList& after) {
    before.insert(before.end(), carried_.begin(), carried_.end());
    before.insert(before.end(), after.begin(), after.end());
    const TypedList results = call_.inline_iteration(*body_, before);
    std::copy_n(results.begin(), carried_.size(), carried_.begin());
    for (std::size_t i = 0; i < piles_.size(); ++i) piles_[i].push_back(results[carried_.size() + i]);
  }

  Typed pile(std::size_t index, std::int64_t axis = 0, bool backwards = false) {
    if (piles_[index].empty()) return stack_of_nothing(call_, body_->outputs[carried_.size() + index], axis);
    if (backwards) std::ranges::reverse(piles_[index]);
    return stacked(piles_[index], axis);
  }

 private:
  Call& call_;
  Subgraph body_;
  TypedList carried_;
  std::vector<TypedList> piles_;
};

Values convert_loop(Call& call) {
  const double most = call.has_input(0) ? call.known_number(0) : infinity;
  TypedList initial = typed_operands(call, 2, call.input_count());
  const Value condition = call.has_input(1) ? call.input(1) : full(call.graph(), DType::boolean, {}, 1);
  initial.insert(initial.begin(), {condition, ElementType::boolean});
  Unrolling loop(call, initial);
  const auto goes_on = [&] { return call.fold(as_scalar(loop.carried()[0].value)).to_vector<std::int64_t>()[0] != 0; };
  for (std::int64_t i = 0; static_cast<double>(i) < most && goes_on(); ++i) {
    loop.iterate({{full(call.graph(), DType::i64, {}, i), ElementType::int64}}, {});
  }
  TypedList results(loop.carried().begin() + 1, loop.carried().end());
  for (std::size_t i = 0; i < loop.pile_count(); ++i) results.push_back(loop.pile(i));
  return call.returning(results);
}

Integers read_list_or_zeros(Call& call, const char* name, std::size_t count) {
  Integers list = call.find<Integers>(name).value_or(Integers(count));
  PUMICE_CHECK(list.size() == count, "{} needs {} entries, but it has {}", name, count, list.size());
  return list;
}

Typed entry_of(const Typed& x, int axis, std::int64_t index) {
  return {squeeze(crop(x.value, axis, index, 1), axis), x.type};
}

TypedList scan_operands(Call& call, const TypedList& operands) {
  const std::int64_t count = call.require<std::int64_t>("num_scan_inputs");
  PUMICE_CHECK(count >= 1 && count <= std::ssize(operands), "num_scan_inputs cannot be {}", count);
  const TypedList sequences(operands.end() - count, operands.end());
  const Integers axes = read_list_or_zeros(call, "scan_input_axes", count);
  const Integers backwards = read_list_or_zeros(call, call.opset() < 9 ? "directions" : "scan_input_directions", count);
  const auto axis_of = [&](std::int64_t i) { return from_front(axes[i], sequences[i].value.rank()); };
  const std::int64_t length = sequences[0].value.dim(axis_of(0));
  for (std::int64_t i = 0; i < count; ++i) {
    PUMICE_CHECK(sequences[i].value.dim(axis_of(i)) == length, "the scanned inputs differ in length");
  }
  Unrolling scan(call, TypedList(operands.begin(), operands.end() - count));
  for (std::int64_t step = 0; step < length; ++step) {
    TypedList entries;
    for (std::int64_t i = 0; i < count; ++i) {
      entries.push_back(entry_of(sequences[i], axis_of(i), backwards[i] != 0 ? length - 1 - step : step));
    }
    scan.iterate({}, entries);
  }
  const Integers output_axes = read_list_or_zeros(call, "scan_output_axes", scan.pile_count());
  const Integers prepends = read_list_or_zeros(call, "scan_output_directions", scan.pile_count());
  TypedList results = scan.carried();
  for (std::size_t i = 0; i < scan.pile_count(); ++i) results.push_back(scan.pile(i, output_axes[i], prepends[i] != 0));
  return results;
}

Values convert_scan(Call& call) {
  if (call.opset() >= 9) return call.returning(scan_operands(call, typed_operands(call, 0, call.input_count())));
  // In opset 8 everything has a batch axis in front.
  const TypedList operands = typed_operands(call, 1, std::max(2, call.input_count()));
  require_rank(operands[0].value, 1, "operand 1");
  std::vector<TypedList> rows_of_results;
  for (std::int64_t row = 0; row < checked_count(operands[0].value.dim(0), 1, "the batch"); ++row) {
    TypedList entries;
    for (const Typed& operand : operands) entries.push_back(entry_of(operand, 0, row));
    const TypedList results = scan_operands(call, entries);
    rows_of_results.resize(results.size());
    for (std::size_t i = 0; i < results.size(); ++i) rows_of_results[i].push_back(results[i]);
  }
  TypedList results;
  for (const TypedList& rows : rows_of_results) results.push_back(stacked(rows, 0));
  return call.returning(results);
}

}  // namespace

Converters control_flow_converters() { return {{"If", convert_if}, {"Loop", convert_loop}, {"Scan", convert_scan}}; }

}  // namespace pumice::onnx
