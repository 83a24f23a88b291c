#include <algorithm>

#include "core/arithmetic.h"
#include "ops/rules.h"

namespace pumice::ops {
namespace {

TensorType pad_type(const Values& inputs, const Attributes& attributes) {
  check_operand_count("pad", inputs, 1, 1);
  TensorType result = inputs[0].type();
  check_representable("pad", result.dtype, attributes.real("value"));
  for (const char* side : {"before", "after"}) {
    const Integers& counts = checked_list("pad", attributes, side, result.shape.size());
    for (std::size_t axis = 0; axis < counts.size(); ++axis) {
      check_option("pad", side, counts[axis], 0);
      result.shape[axis] += counts[axis];
    }
  }
  return result;
}

Values decompose_pad(const Values& inputs, const Attributes& attributes, const Types& /*results*/) {
  Value x = inputs[0];
  for (int axis = 0; axis < x.rank(); ++axis) {
    const auto border = [&](const char* side) {
      const Shape shape = with_size(x.shape(), axis, attributes.integers(side)[axis]);
      return full(x.graph(), x.dtype(), shape, attributes.real("value"));
    };
    x = concat({border("before"), x, border("after")}, axis);
  }
  return {x};
}

Values pad_gradient(const Node& node, const Value& dy) {
  Value dx = dy;
  for (int axis = 0; axis < dy.rank(); ++axis) {
    dx = crop(dx, axis, node.attributes().integers("before")[axis], node.input(0).dim(axis));
  }
  return {dx};
}

constexpr ir::OpDef pad_op{ir::Op::pad, "pad", check_by<pad_type>, decompose_pad, ir::Half::follows, pad_gradient};

/// The entry of an axis that stands in for `index`, which may lie outside it.
std::int64_t padding_source(PadMode mode, std::int64_t index, std::int64_t size) {
  if (mode == PadMode::edge || size == 1) return std::clamp<std::int64_t>(index, 0, size - 1);
  const std::int64_t period = mode == PadMode::wrap ? size : 2 * (size - 1);
  const std::int64_t phase = index - floor_div(index, period) * period;
  return phase < size ? phase : period - phase;
}

Value pad_by_gather(const Value& x, int axis, std::int64_t before, std::int64_t after, PadMode mode) {
  if (before == 0 && after == 0) return x;
  const std::int64_t size = x.dim(axis);
  PUMICE_CHECK(size > 0, "pad: axis {} of {} has no entry to repeat", axis, describe(x));
  check_option("pad", "the padded length", before + size + after, 0);
  Tensor indices(DType::i32, {before + size + after});
  std::int64_t index = -before;
  for (std::int32_t& source : indices.mutable_values<std::int32_t>()) {
    source = static_cast<std::int32_t>(padding_source(mode, index++, size));
  }
  return gather(x, x.graph().constant(indices), axis);
}

/// Crops by the negative counts, and sets those to 0.
Value crop_negative_padding(Value x, Integers& before, Integers& after) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    const std::int64_t size = x.dim(axis);
    const std::int64_t front = std::min<std::int64_t>(before[axis], 0);
    const std::int64_t back = std::min<std::int64_t>(after[axis], 0);
    PUMICE_CHECK(front >= -size && back >= -size - front, "pad: counts {} and {} crop more than axis {} of {} holds",
                 before[axis], after[axis], axis, describe(x));
    x = crop(x, axis, -front, size + front + back);
    before[axis] -= front;
    after[axis] -= back;
  }
  return x;
}

}  // namespace
}  // namespace pumice::ops

namespace pumice {

Value pad(const Value& x, const std::vector<std::int64_t>& before, const std::vector<std::int64_t>& after,
          const PadOptions& options) {
  ops::check_present("pad", "x", x);
  PUMICE_CHECK(before.size() == after.size() && std::ssize(before) <= x.rank(),
               "pad: before {} and after {} must have one length, at most the rank of {}", to_string(before),
               to_string(after), ops::describe(x));
  ops::Integers front(x.rank() - before.size(), 0), back = front;
  front.insert(front.end(), before.begin(), before.end());
  back.insert(back.end(), after.begin(), after.end());
  Value kept = ops::crop_negative_padding(x, front, back);

  Attributes attributes;
  attributes.set_integers("before", front).set_integers("after", back).set_real("value", options.value);
  const TensorType result = ops::pad_type({kept}, attributes);
  if (result == kept.type()) return kept;
  if (options.mode != PadMode::constant) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      kept = ops::pad_by_gather(kept, axis, front[axis], back[axis], options.mode);
    }
    return kept;
  }
  if (kept.type().elements() == 0) return full(x.graph(), x.dtype(), result.shape, options.value);
  return ops::emit(ops::pad_op, {kept}, attributes, result);
}

}  // namespace pumice
