#include <pumice/array_ops.h>

#include <algorithm>

#include "ops/axes.h"

namespace pumice::ops {
namespace {

/// A value with one character for each axis. The axes of an ellipsis get the codes 1, 2, ... from the right.
struct Labelled {
  Value value;
  std::string labels;

  bool has(char label) const { return labels.find(label) != std::string::npos; }
  int axis_of(char label) const { return static_cast<int>(labels.find(label)); }
};

constexpr std::string_view ellipsis = "...";

bool is_letter(char label) { return (label >= 'a' && label <= 'z') || (label >= 'A' && label <= 'Z'); }

std::string expand_term(std::string_view term, int ellipsis_rank) {
  const std::size_t dots = std::min(term.find(ellipsis), term.size());
  const std::string_view tail = term.substr(std::min(dots + ellipsis.size(), term.size()));
  std::string labels(term.substr(0, dots));
  PUMICE_CHECK(std::ranges::all_of(labels, is_letter) && std::ranges::all_of(tail, is_letter),
               "einsum: '{}' is not a term of an equation", term);
  for (int axis = dots < term.size() ? ellipsis_rank : 0; axis > 0; --axis) labels += static_cast<char>(axis);
  return labels.append(tail);
}

std::vector<Labelled> label_operands(std::string_view terms, const Values& operands) {
  PUMICE_CHECK(std::ranges::count(terms, ',') + 1 == std::ssize(operands), "einsum: '{}' does not fit {} operands",
               terms, operands.size());
  std::vector<Labelled> labelled;
  for (const Value& operand : operands) {
    check_present("einsum", "an operand", operand);
    check_same_dtype("einsum", operands[0], operand);
    PUMICE_CHECK(operand.rank() < 'A', "einsum: {} has too many axes", describe(operand));
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    labelled.push_back(
        {operand, expand_term(term, operand.rank() - static_cast<int>(std::ranges::count_if(term, is_letter)))});
    PUMICE_CHECK(std::ssize(labelled.back().labels) == operand.rank(), "einsum: '{}' does not fit {}", term,
                 to_string(operand.shape()));
  }
  return labelled;
}

/// Without an arrow: the ellipsis, and then the letters that occur once, in order.
std::string implicit_result(const std::string& all_labels) {
  std::string once;
  for (const char label : all_labels) {
    if (is_letter(label) && std::ranges::count(all_labels, label) == 1) once += label;
  }
  std::ranges::sort(once);
  return std::string(ellipsis) + once;
}

Value arranged(const Labelled& x, const std::string& labels) {
  std::vector<int> order;
  for (const char label : labels) order.push_back(x.axis_of(label));
  return transpose(x.value, order);
}

/// Takes the diagonal of each pair of axes with one label.
Labelled without_repeats(Labelled x) {
  for (int second = x.value.rank() - 1; second > 0; --second) {
    const int first = x.axis_of(x.labels[second]);
    if (first == second) continue;
    const std::int64_t size = x.value.dim(first);
    PUMICE_CHECK(size == x.value.dim(second), "einsum: axes {} and {} share a label but not a size", first, second);
    const Value square = with_axis_moved(x.value, second, first + 1);
    Shape shape = square.shape();
    shape.erase(shape.begin() + first);
    shape[first] = size * size;
    x.value = slice(reshape(square, shape), first, 0, shape[first], size + 1);
    x.labels.erase(second, 1);
  }
  return x;
}

Labelled summed_except(Labelled x, const std::string& kept) {
  for (int axis = x.value.rank() - 1; axis >= 0; --axis) {
    if (kept.find(x.labels[axis]) != std::string::npos) continue;
    x.value = sum(x.value, axis);
    x.labels.erase(axis, 1);
  }
  return x;
}

/// Stretches the axes of size 1 that are longer in `other`.
Labelled stretched_to(const Labelled& x, const Labelled& other) {
  Shape shape = x.value.shape();
  for (const char label : x.labels) {
    if (!other.has(label)) continue;
    std::int64_t& size = shape[x.axis_of(label)];
    const std::int64_t other_size = other.value.dim(other.axis_of(label));
    PUMICE_CHECK(size == other_size || size == 1 || other_size == 1, "einsum: axes of {} and {} share a label", size,
                 other_size);
    if (size == 1) size = other_size;
  }
  return {broadcast_to(x.value, shape), x.labels};
}

/// x as [batch..., rows, columns].
Value as_matrices(const Labelled& x, const std::string& batch, const std::string& rows, const std::string& columns) {
  const Value value = arranged(x, batch + rows + columns);
  const auto first = value.shape().begin() + std::ssize(batch), second = first + std::ssize(rows);
  Shape shape(value.shape().begin(), first);
  shape.push_back(element_count(Shape(first, second)));
  shape.push_back(element_count(Shape(second, value.shape().end())));
  return reshape(value, shape);
}

Labelled contract(const Labelled& a, const Labelled& b, const std::string& kept) {
  std::string batch, rows, inner, columns;
  for (const char label : a.labels) {
    std::string& shared = kept.find(label) == std::string::npos ? inner : batch;
    (b.has(label) ? shared : rows) += label;
  }
  for (const char label : b.labels) {
    if (!a.has(label)) columns += label;
  }
  const std::string labels = batch + rows + columns;
  Shape shape;
  for (const char label : labels)
    shape.push_back(a.has(label) ? a.value.dim(a.axis_of(label)) : b.value.dim(b.axis_of(label)));
  const Value left = as_matrices(a, batch, rows, inner), right = as_matrices(b, batch, inner, columns);
  // Only floats have a matmul.
  const Value product =
      is_float(left.dtype()) ? matmul(left, right) : sum(unsqueeze(left, -1) * unsqueeze(right, -3), -2);
  return {reshape(product, shape), labels};
}

std::string result_labels(const std::optional<std::string>& term, const std::vector<Labelled>& operands) {
  std::string all_labels;
  for (const Labelled& operand : operands) all_labels += operand.labels;
  int ellipsis_rank = 0;
  for (const char label : all_labels) ellipsis_rank = std::max(ellipsis_rank, is_letter(label) ? 0 : int{label});
  std::string labels = expand_term(term ? *term : implicit_result(all_labels), ellipsis_rank);
  for (const char label : labels) {
    PUMICE_CHECK(std::ranges::count(labels, label) == 1 && all_labels.find(label) != std::string::npos,
                 "einsum: the result's label '{}' is repeated, or no operand has it", label);
  }
  return labels;
}

Value evaluated_equation(const std::string& equation, const Values& operands) {
  std::string text = equation;
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  const std::vector<Labelled> terms = label_operands(std::string_view(text).substr(0, arrow), operands);
  const std::string result =
      result_labels(arrow == std::string::npos ? std::nullopt : std::optional(text.substr(arrow + 2)), terms);

  Labelled total = without_repeats(terms[0]);
  for (std::size_t i = 1; i < terms.size(); ++i) {
    std::string needed_later = result;
    for (std::size_t later = i + 1; later < terms.size(); ++later) needed_later += terms[later].labels;
    const Labelled next = summed_except(without_repeats(terms[i]), needed_later + total.labels);
    total = summed_except(total, needed_later + next.labels);
    total = contract(stretched_to(total, next), stretched_to(next, total), needed_later);
  }
  return arranged(summed_except(total, result), result);
}

}  // namespace
}  // namespace pumice::ops

namespace pumice {

Value einsum(const std::string& equation, const std::vector<Value>& operands) {
  return ops::evaluated_equation(equation, operands);
}

}  // namespace pumice
