#include <pumice/array_ops.h>

#include "onnx/ops/window.h"

namespace pumice::onnx {
namespace {

using Reducer = Value (*)(const Value& x, const Axes& axes, bool keepdims);

Value sum_of_magnitudes(const Value& x, const Axes& axes, bool keepdims) { return sum(abs(x), axes, keepdims); }
Value sum_of_squares(const Value& x, const Axes& axes, bool keepdims) { return sum(x * x, axes, keepdims); }
Value log_of_sum(const Value& x, const Axes& axes, bool keepdims) { return log(sum(x, axes, keepdims)); }

Value euclidean_norm(const Value& x, const Axes& axes, bool keepdims) {
  return cast(sqrt(sum_of_squares(cast(x, DType::f32), axes, keepdims)), x.dtype());
}

/// The least or the greatest value of a dtype.
Value extreme_of(const Value& x, const Shape& shape, bool greatest) {
  if (x.dtype() == DType::boolean || x.dtype() == DType::u8) {
    return cast(full(x.graph(), DType::u8, shape, greatest ? 255 : 0), x.dtype());
  }
  if (x.dtype() == DType::i8) return full(x.graph(), DType::i8, shape, greatest ? 127 : -128);
  return cast(full(x.graph(), DType::f32, shape, greatest ? infinity : -infinity), x.dtype());
}

/// ONNX defines the extremes of an empty set.
template <Reducer Reduce, bool IsMinimum>
Value extreme_along(const Value& x, const Axes& axes, bool keepdims) {
  if (x.type().elements() > 0) return Reduce(x, axes, keepdims);
  return extreme_of(x, sum(cast(x, DType::f32), axes, keepdims).shape(), IsMinimum);
}

Value log_sum_exp(const Value& x, const Axes& axes, bool keepdims) {
  const Value largest = extreme_along<max, false>(x, axes, true);
  const Value shift = select(less(abs(largest), infinity), largest, 0);
  const Value shifted = log_of_sum(exp(x - shift), axes, keepdims);
  return shifted + reshape(shift, shifted.shape());
}

template <Reducer Reduce>
Values reduce_with(Call& call) {
  const Value x = call.input(0);
  const bool keepdims = call.flag("keepdims", true);
  const bool empty_means_none = call.flag("noop_with_empty_axes");
  const std::vector<int> axes = from_front(call.integers_or_input("axes", 1).value_or(Integers()), x.rank());
  if (!axes.empty()) return {Reduce(x, axes, keepdims)};
  // Over no axes, the steps around the reduction still apply.
  if (empty_means_none || x.rank() == 0) return {Reduce(unsqueeze(x, 0), 0, false)};
  return {Reduce(x, axis_range(0, x.rank()), keepdims)};
}

template <Value (*Find)(const Value&, int, bool)>
Values index_of_extreme(Call& call) {
  const Value x = call.input(0);
  const int axis = call.axis(0, x.rank());
  const bool keepdims = call.flag("keepdims", true);
  const Value index = call.flag("select_last_index")
                          ? static_cast<double>(x.dim(axis) - 1) - Find(reversed(x, axis), axis, keepdims)
                          : Find(x, axis, keepdims);
  return call.returning({{cast(index, DType::i64), ElementType::int64}});
}

Values convert_cum_sum(Call& call) {
  const Value x = call.input(0);
  const Integers axes = call.known_integers(1);
  PUMICE_CHECK(axes.size() == 1, "it takes one axis, not {}", axes.size());
  const int axis = from_front(axes[0], x.rank());
  const bool backwards = call.flag("reverse");
  const Value terms = backwards ? reversed(x, axis) : x;
  const Value sums =
      cumsum(call.flag("exclusive") ? crop(pad_axis(terms, axis, 1, 0), axis, 0, x.dim(axis)) : terms, axis);
  return {backwards ? reversed(sums, axis) : sums};
}

}  // namespace

Converters reduction_converters() {
  return {{"ArgMax", index_of_extreme<argmax>},
          {"ArgMin", index_of_extreme<argmin>},
          {"CumSum", convert_cum_sum},
          {"ReduceL1", reduce_with<sum_of_magnitudes>},
          {"ReduceL2", reduce_with<euclidean_norm>},
          {"ReduceLogSum", reduce_with<log_of_sum>},
          {"ReduceLogSumExp", reduce_with<log_sum_exp>},
          {"ReduceMax", reduce_with<extreme_along<max, false>>},
          {"ReduceMean", reduce_with<mean>},
          {"ReduceMin", reduce_with<extreme_along<min, true>>},
          {"ReduceProd", reduce_with<product>},
          {"ReduceSum", reduce_with<sum>},
          {"ReduceSumSquare", reduce_with<sum_of_squares>}};
}

}  // namespace pumice::onnx
