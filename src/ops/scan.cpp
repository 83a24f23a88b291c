#include "ops/scan.h"

#include <pumice/array_ops.h>

#include "ops/axes.h"

namespace pumice::ops {
namespace {

Values sliced_parts(Values parts, std::int64_t start, std::int64_t stop, std::int64_t step) {
  for (Value& part : parts) part = slice(part, 1, start, stop, step);
  return parts;
}

/// `evens` may have one entry more.
Value interleaved(const Value& evens, const Value& odds) {
  const std::int64_t pairs = odds.dim(1);
  const Value paired = concat({unsqueeze(crop(evens, 1, 0, pairs), 2), unsqueeze(odds, 2)}, 2);
  return concat({reshape(paired, with_size(odds.shape(), 1, 2 * pairs)), slice(evens, 1, pairs, pairs + 1)}, 1);
}

TensorType cumsum_type(const Values& inputs, const Attributes& /*attributes*/) {
  check_operand_count("cumsum", inputs, 1, 1);
  check_wide("cumsum", inputs[0], 2);
  return inputs[0].type();
}

Values decompose_cumsum(const Values& inputs, const Attributes& /*attributes*/, const Types& /*results*/) {
  const ir::KeepF32 keep(inputs[0].graph());
  return prefix_scan(inputs, [](const Values& a, const Values& b) { return Values{a[0] + b[0]}; });
}

Values cumsum_gradient(const Node& /*node*/, const Value& dy) {
  return {reversed_along(cumsum(reversed_along(dy, 1), 1), 1)};
}

constexpr ir::OpDef cumsum_op{ir::Op::other,    "cumsum",        check_by<cumsum_type>,
                              decompose_cumsum, ir::Half::never, cumsum_gradient};

}  // namespace

Values prefix_scan(const Values& parts, const Combine& combine) {
  const std::int64_t length = parts[0].dim(1);
  if (length == 1) return parts;
  const Values pairs = combine(sliced_parts(parts, 0, length - 1, 2), sliced_parts(parts, 1, length, 2));
  const Values odds = prefix_scan(pairs, combine);
  Values results = combine(sliced_parts(odds, 0, (length - 1) / 2, 1), sliced_parts(parts, 2, length, 2));
  for (std::size_t i = 0; i < parts.size(); ++i) {
    results[i] = interleaved(concat({crop(parts[i], 1, 0, 1), results[i]}, 1), odds[i]);
  }
  return results;
}

}  // namespace pumice::ops

namespace pumice {

Value cumsum(const Value& x, int axis) {
  axis = ops::checked_axis("cumsum", x, axis);
  PUMICE_CHECK(x.dtype() != DType::boolean, "cumsum: x must hold numbers, but is {}", ops::describe(x));
  const Value sums = ops::emit(ops::cumsum_op, {ops::lines_along(ops::as_wide(x), axis)}, {}, ops::cumsum_type);
  return cast(ops::from_lines(sums, x.shape(), axis), x.dtype());
}

}  // namespace pumice
