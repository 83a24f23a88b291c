#include "ops/lora.h"

#include "ops/rules.h"

namespace pumice::ops {
namespace {

TensorType lora_linear_type(const Values& inputs, const Attributes& /*attributes*/) {
  constexpr const char* op = "lora_linear";
  check_operand_count(op, inputs, 4, 4);
  const Value &x = inputs[0], &merged = inputs[1];
  check_rank(op, "x", x, 2, "[M, K]");
  check_type(op, "the weight", merged, {x.dtype(), {merged.dim(0), x.dim(1)}});
  check_type(op, "a", inputs[2], {x.dtype(), {inputs[2].dim(0), x.dim(1)}});
  check_type(op, "b", inputs[3], {x.dtype(), {merged.dim(0), inputs[2].dim(0)}});
  return {x.dtype(), {x.dim(0), merged.dim(0)}};
}

Values decompose_lora_linear(const Values& inputs, const Attributes& /*attributes*/, const Types& /*results*/) {
  return {linear(inputs[0], inputs[1])};
}

/// wide' narrow, with both read in place. Very many rows are summed in parts, so that the product has tiles to share
/// out.
Value product_over_rows(const Value& wide, const Value& narrow) {
  constexpr std::int64_t shortest_part = 16384;
  std::int64_t parts = 1;
  while (wide.dim(0) % (2 * parts) == 0 && wide.dim(0) / (2 * parts) >= shortest_part) parts *= 2;
  if (parts == 1) return matmul(transpose(wide, 0, 1), narrow);
  const auto in_parts = [&](const Value& x) { return reshape(x, {parts, -1, x.dim(1)}); };
  return sum(matmul(transpose(in_parts(wide), 1, 2), in_parts(narrow)), 0);
}

/// da = scale (dy b)' x, and db = scale dy' (x a').
Values lora_linear_gradient(const Node& node, const Value& dy) {
  const Value x = node.input(0);
  const double scale = node.attributes().real("scale");
  const Value down = linear(x, node.input(2)) * scale, d_down = matmul(dy, node.input(3)) * scale;
  const Value dx = matmul(dy, node.input(1));
  return {dx, {}, transpose(product_over_rows(x, d_down), 0, 1), product_over_rows(dy, down)};
}

constexpr ir::OpDef lora_linear_op{.op = ir::Op::other,
                                   .name = "lora_linear",
                                   .check = check_by<lora_linear_type>,
                                   .decompose = decompose_lora_linear,
                                   .gradient = lora_linear_gradient};

}  // namespace

Value lora_linear(const Value& x, const Value& merged, const Value& a, const Value& b, double scale) {
  const Values inputs{reshape(x, {-1, x.dim(-1)}), merged, a, b};
  const Value rows = emit(lora_linear_op, inputs, Attributes().set_real("scale", scale), lora_linear_type);
  return reshape(rows, with_size(x.shape(), x.rank() - 1, merged.dim(0)));
}

}  // namespace pumice::ops
