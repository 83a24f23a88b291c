#include <pumice/array_ops.h>

#include "onnx/ops/window.h"

namespace pumice::onnx {
namespace {

NormOptions read_epsilon(Call& call) { return {.epsilon = call.real("epsilon", 1e-5F)}; }

/// Statistics are always taken in f32, the widest float that we have.
DType read_stash_type(Call& call) {
  const DType dtype = holder_of(require_element_type(call.integer("stash_type", 1), "stash_type"));
  PUMICE_CHECK(is_float(dtype), "stash_type cannot be {}", to_string(dtype));
  return dtype;
}

struct Moments {
  Value mean;
  Value variance;
};

Moments moments_of(const Value& input, const std::vector<int>& axes) {
  const Value x = cast(input, DType::f32);
  const Value centre = mean(x, axes, true);
  const Value deviation = x - centre;
  return {centre, mean(deviation * deviation, axes, true)};
}

Values convert_batch_normalization(Call& call) {
  const Value x = float_input(call, 0);
  require_rank(x, 2, "the input");
  const auto normalized = [&](const Value& centre, const Value& variance) {
    return batch_norm(x, centre, variance, call.input(1), call.input(2), read_epsilon(call));
  };
  if (!call.flag("spatial", true)) fail(ErrorKind::unsupported, "statistics for each position are not supported");
  const double momentum = call.real("momentum", 0.9F);
  if (!call.flag("training_mode")) {
    // Before opset 14, further outputs are what asks for training.
    if (call.wants_output(1)) fail(ErrorKind::unsupported, "training mode needs opset 14 or later");
    return {normalized(call.input(3), call.input(4))};
  }
  std::vector<int> axes = axis_range(0, x.rank());
  axes.erase(axes.begin() + 1);
  const Moments moments = moments_of(x, axes);
  const Value centre = reshape(moments.mean, {x.dim(1)});
  const Value variance = reshape(moments.variance, {x.dim(1)});
  const auto blended = [&](const Value& stored, const Value& current) {
    return stored * momentum + cast(current, stored.dtype()) * (1 - momentum);
  };
  return {normalized(centre, variance), blended(call.input(3), centre), blended(call.input(4), variance)};
}

Values convert_instance_normalization(Call& call) {
  return {instance_norm(call.input(0), call.input(1), call.input(2), read_epsilon(call))};
}

Values convert_group_normalization(Call& call) {
  const Value x = call.input(0);
  require_rank(x, 2, "the input");
  read_stash_type(call);
  const std::int64_t groups = checked_count(call.require<std::int64_t>("num_groups"), 1, "num_groups");
  // Before opset 21, the gain and the bias have one entry a group.
  const auto per_channel = [&](const Value& vector) {
    return vector.shape() == Shape{groups} && call.opset() < 21 ? repeat_each(vector, 0, x.dim(1) / groups) : vector;
  };
  return {group_norm(x, groups, per_channel(call.input(1)), per_channel(call.input(2)), read_epsilon(call))};
}

Value layer_norm_from(int axis, const Value& x, const Value& gain, const Value& bias, const NormOptions& options) {
  const Shape features = sizes_between(x, axis, x.rank());
  const Shape merged{element_count(features)};
  const Value rows = reshape(x, joined(sizes_between(x, 0, axis), merged));
  if (gain.shape() == features && (!bias || bias.shape() == features)) {
    return reshape(layer_norm(rows, reshape(gain, merged), bias ? reshape(bias, merged) : Value(), options), x.shape());
  }
  const Value scaled = reshape(layer_norm(rows, options), x.shape()) * broadcast_to(gain, x.shape());
  return bias ? scaled + broadcast_to(bias, x.shape()) : scaled;
}

Values convert_layer_normalization(Call& call) {
  const Value x = float_input(call, 0);
  const int axis = call.axis(-1, x.rank());
  const NormOptions options = read_epsilon(call);
  const DType stash = read_stash_type(call);
  const Moments moments = moments_of(x, axis_range(axis, x.rank()));
  return {layer_norm_from(axis, x, call.input(1), call.optional_input(2), options), cast(moments.mean, stash),
          cast(rsqrt(moments.variance + options.epsilon), stash)};
}

Values convert_rms_normalization(Call& call) {
  const Value x = cast(float_input(call, 0), DType::f32);
  const Value gain = call.input(1);
  read_stash_type(call);
  const Value rows = rms_norm(flattened(x, call.axis(-1, x.rank())), {}, read_epsilon(call));
  return {cast(reshape(rows, x.shape()), gain.dtype()) * broadcast_to(gain, x.shape())};
}

Values convert_lp_normalization(Call& call) {
  const Value input = float_input(call, 0);
  const Value x = cast(input, DType::f32);
  const int axis = call.axis(-1, x.rank());
  const std::int64_t p = call.integer("p", 2);
  PUMICE_CHECK(p == 1 || p == 2, "p must be 1 or 2, not {}", p);
  const Value norm = p == 1 ? sum(abs(x), axis, true) : sqrt(sum(x * x, axis, true));
  return {cast(select(equal(norm, 0), 0, x / norm), input.dtype())};
}

Values convert_mean_variance_normalization(Call& call) {
  constexpr double epsilon = 1e-9;  // From the op's definition.
  const Value x = float_input(call, 0);
  const Moments moments = moments_of(x, from_front(call.find<Integers>("axes").value_or(Integers{0, 2, 3}), x.rank()));
  return {cast((cast(x, DType::f32) - moments.mean) / (sqrt(moments.variance) + epsilon), x.dtype())};
}

Values convert_lrn(Call& call) {
  const Value input = float_input(call, 0);
  require_rank(input, 2, "the input");
  const Value x = cast(input, DType::f32);
  Window channels{.size = checked_count(call.require<std::int64_t>("size"), 1, "size")};
  channels.share_padding(channels.size - 1, "SAME_UPPER");
  const Value energy = mean(taps_along(x * x, 1, channels), -1) * call.real("alpha", 1e-4F) + call.real("bias", 1);
  return {cast(x / power(energy, call.real("beta", 0.75F)), input.dtype())};
}

}  // namespace

Converters normalization_converters() {
  return {{"BatchNormalization", convert_batch_normalization},
          {"GroupNormalization", convert_group_normalization},
          {"InstanceNormalization", convert_instance_normalization},
          {"LRN", convert_lrn},
          {"LayerNormalization", convert_layer_normalization},
          {"LpNormalization", convert_lp_normalization},
          {"MeanVarianceNormalization", convert_mean_variance_normalization},
          {"RMSNormalization", convert_rms_normalization}};
}

}  // namespace pumice::onnx
