#include "ops/attention_backward.h"

namespace pumice::ops {
namespace {

Types attention_backward_types(const Values& inputs) { return {inputs[0].type(), inputs[1].type(), inputs[2].type()}; }

void check_attention_backward(const Values& inputs, const Attributes& /*attributes*/, const Types& results) {
  constexpr const char* op = "attention_backward";
  check_operand_count(op, inputs, 5, 6);
  check_type(op, "y", inputs[3], {inputs[0].dtype(), with_size(inputs[0].shape(), 3, inputs[2].dim(3))});
  check_type(op, "dy", inputs[4], inputs[3].type());
  check_results(op, results, attention_backward_types(inputs));
}

/// The probabilities p are computed again, so that only q, k, v and y are held until the backward pass.
/// The scores' gradient is p (dy v' - sum(dy y)). Over deep heads, products keep the operands' dtype.
Values decompose_attention_backward(const Values& inputs, const Attributes& attributes, const Types& results) {
  const double scale = attributes.real("scale"), masked = lowest_of(DType::f32);
  // A deep head's operands are far larger than its scores, so widening them would be most of the work.
  constexpr std::int64_t deepest_widened = 256;
  const DType dtype = results[0].dtype, work = inputs[0].dim(3) > deepest_widened ? dtype : DType::f32;
  const Value q = cast(inputs[0], work) * scale, &y = inputs[3], dy = cast(inputs[4], work);
  Value k = cast(inputs[1], work), v = cast(inputs[2], work);
  const Value key = iota(q.graph(), DType::i32, k.dim(2));
  Value scores = as_f32(deep_matmul(q, transpose(k, 2, 3)));
  if (attributes.integer("causal") != 0) {
    scores = select(greater(key, unsqueeze(iota(q.graph(), DType::i32, q.dim(2)), 1)), masked, scores);
  }
  if (inputs.size() == 6) {
    const Value visible = less(key, along_axis(maximum(inputs[5], 1), 0, 4));
    scores = select(visible, scores, masked);
    k = select(transpose(visible, 2, 3), k, 0);
    v = select(transpose(visible, 2, 3), v, 0);
  }
  const Value p = cast(softmax(scores), dy.dtype());
  const Value expected = sum(as_f32(dy) * as_f32(y), -1, true);
  const Value d_scores = cast(as_f32(p) * (as_f32(deep_matmul(dy, transpose(v, 2, 3))) - expected), dy.dtype());
  return {cast(matmul(d_scores, k) * scale, dtype), cast(matmul(transpose(d_scores, 2, 3), q), dtype),
          cast(matmul(transpose(p, 2, 3), dy), dtype)};
}

/// (q, k, v, y, dy) and maybe (key_lengths), with the attributes of "attention", give dq, dk and dv.
constexpr ir::OpDef attention_backward_op{ir::Op::other, "attention_backward", check_attention_backward,
                                          decompose_attention_backward, ir::Half::always};

}  // namespace

Values attention_gradient(const Node& node, const Value& dy) {
  const Values forward = node.inputs();
  const Values inputs =
      with_optional({forward[0], forward[1], forward[2], node.output(), dy}, optional_operand(forward, 3));
  return ir::append(attention_backward_op, inputs, node.attributes(), attention_backward_types(inputs));
}

}  // namespace pumice::ops
