// Elementwise ops and reductions. Elements are read as `Stored` and computed as `Wide`.

#include "evaluate/loops.h"
#include "evaluate/scalar.h"

namespace pumice::loops {
namespace {

template <class Stored, class Wide>
Tensor map_elements(const Call& call) {
  if (call.op == ir::Op::select) {
    const Elements<bool> condition(call.inputs[0]);
    const Elements<Stored> a(call.inputs[1]), b(call.inputs[2]);
    return tabulate<Stored>(call.result, [&](std::int64_t i) { return condition[i] ? a[i] : b[i]; });
  }
  const Elements<Stored> a(call.inputs.front()), b(call.inputs.back());
  return tabulate<Stored>(call.result, [&](std::int64_t i) { return apply_scalar(call.op, Wide{a[i]}, Wide{b[i]}); });
}

ir::Op combiner_of(ir::Op reduction) {
  switch (reduction) {
    case ir::Op::reduce_sum: return ir::Op::add;
    case ir::Op::reduce_product: return ir::Op::multiply;
    case ir::Op::reduce_max: return ir::Op::maximum;
    default: return ir::Op::minimum;
  }
}

template <class Stored>
std::int64_t first_largest(const Stored* row, std::int64_t length) {
  std::int64_t best = 0;
  for (std::int64_t i = 1; i < length && !std::isnan(row[best]); ++i) {
    if (row[i] > row[best] || std::isnan(row[i])) best = i;
  }
  return best;
}

template <class Stored, class Wide>
Tensor reduce_rows(const Call& call) {
  const Elements<Stored> x(call.inputs[0]);
  const std::int64_t length = call.inputs[0].shape().back();
  if (call.op == ir::Op::argmax) {
    return tabulate<std::int32_t>(call.result,
                                  [&](std::int64_t row) { return first_largest(x.data() + row * length, length); });
  }
  const ir::Op combine = combiner_of(call.op);
  return tabulate<Stored>(call.result, [&](std::int64_t row) {
    Wide total = x[row * length];
    for (std::int64_t i = 1; i < length; ++i) total = apply_scalar(combine, total, Wide{x[row * length + i]});
    return total;
  });
}

}  // namespace

Tensor elementwise(const Call& call) {
  if (call.op == ir::Op::cast) return call.inputs[0].to(call.result.dtype);
  return is_float(call.inputs.back().dtype()) ? map_elements<float, double>(call)
                                              : map_elements<std::int64_t, std::int64_t>(call);
}

Tensor reduce(const Call& call) {
  return is_float(call.inputs[0].dtype()) ? reduce_rows<float, double>(call)
                                          : reduce_rows<std::int64_t, std::int64_t>(call);
}

}  // namespace pumice::loops
