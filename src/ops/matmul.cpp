#include <algorithm>

#include "core/arithmetic.h"
#include "ops/window.h"

namespace pumice::ops {
namespace {

Shape batch_of(const Value& matrix) { return without_last(without_last(matrix.shape())); }

Shape matrix_shape(Shape batch, std::int64_t rows, std::int64_t columns) {
  batch.insert(batch.end(), {rows, columns});
  return batch;
}

TensorType matmul_type(const Values& inputs, const Attributes& /*attributes*/) {
  check_operand_count("matmul", inputs, 2, 2);
  const Value &a = inputs[0], &b = inputs[1];
  check_float("matmul", "a", a);
  check_min_rank("matmul", "a", a, 2);
  check_min_rank("matmul", "b", b, 2);
  check_type("matmul", "b", b, {a.dtype(), matrix_shape(batch_of(a), a.dim(-1), b.dim(-1))});
  PUMICE_ASSERT(a.dim(-1) > 0);
  return {a.dtype(), matrix_shape(batch_of(a), a.dim(-2), b.dim(-1))};
}

Values matmul_gradient(const Node& node, const Value& dy) {
  return {deep_matmul(dy, transpose(node.input(1), -1, -2)), deep_matmul(transpose(node.input(0), -1, -2), dy)};
}

constexpr ir::OpDef matmul_op = primitive(ir::Op::matmul, "matmul", check_by<matmul_type>, matmul_gradient);

Value as_rows(const Value& x) { return reshape(x, {element_count(without_last(x.shape())), x.dim(-1)}); }

/// Both have a rank of at least 2.
Value multiply_matrices(const Value& a, const Value& b) {
  const Shape batch = broadcast_shape("matmul", batch_of(a), batch_of(b));
  const Shape result = matrix_shape(batch, a.dim(-2), b.dim(-1));
  if (a.dim(-1) == 0) return full(a.graph(), a.dtype(), result, 0);
  if (element_count(batch_of(b)) == 1) {
    return reshape(emit(matmul_op, {as_rows(a), as_rows(b)}, {}, matmul_type), result);
  }
  const auto stretched = [&](const Value& x) { return broadcast_to(x, matrix_shape(batch, x.dim(-2), x.dim(-1))); };
  return emit(matmul_op, {stretched(a), stretched(b)}, {}, matmul_type);
}

TensorType linear_type(const Values& inputs, const Attributes& /*attributes*/) {
  check_operand_count("linear", inputs, 2, 3);
  const Value &x = inputs[0], &weight = inputs[1];
  check_float("linear", "x", x);
  check_min_rank("linear", "x", x, 1);
  check_rank("linear", "the weight", weight, 2, "[N, K]");
  check_same_dtype("linear", x, weight);
  PUMICE_CHECK(x.dim(-1) == weight.dim(1), "linear: x {} and the weight {} must end in the same size", describe(x),
               describe(weight));
  if (inputs.size() == 3) check_type("linear", "the bias", inputs[2], {x.dtype(), {weight.dim(0)}});
  return {x.dtype(), with_size(x.shape(), x.rank() - 1, weight.dim(0))};
}

Values decompose_linear(const Values& inputs, const Attributes& /*attributes*/, const Types& results) {
  const Value rows = matmul(as_rows(inputs[0]), transpose(inputs[1], 0, 1));
  return {reshape(inputs.size() == 3 ? rows + inputs[2] : rows, results[0].shape)};
}

constexpr ir::OpDef linear_op{ir::Op::other, "linear", check_by<linear_type>, decompose_linear};

}  // namespace

Value deep_matmul(const Value& a, const Value& b) {
  // A kernel shares out only the tiles of its result. Where those are few, parts of K become a batch.
  constexpr std::int64_t tile = 64, enough_tiles = 128, shallowest_part = 1024, row_alignment = 8;
  const Shape result = matrix_shape(batch_of(a), a.dim(-2), b.dim(-1));
  const std::int64_t batch = element_count(batch_of(a)), depth = a.dim(-1);
  const std::int64_t tiles = batch * ceil_div(a.dim(-2), tile) * ceil_div(b.dim(-1), tile);
  const std::int64_t most_parts = std::min(enough_tiles / std::max<std::int64_t>(tiles, 1), depth / shallowest_part);
  if (most_parts < 2 || tiles == 0) return matmul(a, b);
  // Parts that divide K need no padding.
  std::int64_t parts = most_parts;
  while (parts > most_parts / 2 && depth % (parts * row_alignment) != 0) --parts;
  if (parts == most_parts / 2) parts = most_parts;
  const std::int64_t part = round_up(ceil_div(depth, parts), row_alignment);
  const auto in_parts = [&](const Value& rows) {
    const Value padded = among_zeros(rows, rows.rank() - 1, 0, parts * part);
    return transpose(reshape(padded, {batch, -1, parts, part}), 1, 2);
  };
  return reshape(sum(matmul(in_parts(a), transpose(in_parts(transpose(b, -1, -2)), 2, 3)), 1), result);
}

}  // namespace pumice::ops

namespace pumice {

Value matmul(const Value& a, const Value& b) {
  ops::check_float("matmul", "a", a);
  ops::check_min_rank("matmul", "a", a, 1);
  ops::check_min_rank("matmul", "b", b, 1);
  ops::check_same_dtype("matmul", a, b);
  PUMICE_CHECK(a.dim(-1) == b.dim(b.rank() == 1 ? 0 : -2), "matmul: the inner sizes of {} and {} differ",
               ops::describe(a), ops::describe(b));
  const Value left = a.rank() == 1 ? unsqueeze(a, 0) : a;
  Value result = ops::multiply_matrices(left, b.rank() == 1 ? unsqueeze(b, 1) : b);
  if (a.rank() == 1) result = squeeze(result, -2);
  return b.rank() == 1 ? squeeze(result, -1) : result;
}

Value linear(const Value& x, const Value& weight, const Value& bias) {
  return ops::emit(ops::linear_op, ops::with_optional({x, weight}, bias), {}, ops::linear_type);
}

}  // namespace pumice
