#include "plan/kernels/conv.h"

#include "core/arithmetic.h"

namespace pumice::plan {

bool Conv::canonicalize(const Target& target) {
  const bool keeps_channels_last = x.stride(1) != 1 || out.is_unit(1) || phases > 1;
  return all_flat(x) && all_flat(out) && all_flat(epilogue.residual) && all_flat(normalized) && keeps_channels_last &&
         all_contiguous({&w, &epilogue.bias}) && (!norm || norm->is_canonical()) &&
         ((!norm && input_slope == 1) || target.accepts(*this));
}

KernelCost Conv::cost() const {
  return {fmt::format("{}conv {} by {}{}{}", input_slope != 1 ? "activation + " : "", sizes_of(x.shape()),
                      sizes_of(w.shape()), epilogue.suffix(), norm ? " +norm" : ""),
          2.0 * static_cast<double>(out.elements()) * static_cast<double>(w.size(0) * w.size(1) * w.size(2))};
}

std::vector<View> Conv::lower(Lowering& lowering, const Node& node) {
  const Attributes& attributes = node.attributes();
  View x = lowering[node.input(0)];
  const std::int64_t groups = attributes.integer("groups");
  const bool is_depthwise = x.size(1) == groups && node.output().dim(1) == groups;
  const bool is_wanted = lowering.target().wants_channels_last(node);
  // Kernels with vectors along the channels are so much faster that they repay a copy, given enough channels.
  constexpr std::int64_t fewest_channels = 16;
  if ((is_depthwise || is_wanted) && x.size(1) >= fewest_channels && !x.is_unit(1)) {
    x = lowering.materialize(x, x.dtype, channels_last_order());
  } else if (!all_flat(x)) {
    x = lowering.materialize(x, x.dtype, memory_order(x));
  }
  const View out = lowering.result(node, is_wanted || x.stride(1) == 1 ? channels_last_order() : Shape{});
  const View w = lowering.contiguous(transposed(lowering[node.input(1)], {2, 3, 1, 0}));
  lowering.emit(Conv{x, w, out, pair_attribute(node, "stride"), pair_attribute(node, "padding"),
                     pair_attribute(node, "dilation"), groups});
  return {out};
}

// Output j * stride + p, before the padding is cropped, takes input j - t through tap p + t * stride. So each phase p
// is a convolution of its own.
std::vector<View> Conv::lower_transposed(Lowering& lowering, const Node& node) {
  const Value weight = node.input(1), result = node.output();
  const std::int64_t phases = node.attributes().integers("stride")[0], crop = node.attributes().integers("padding")[0];
  const std::int64_t channels = weight.dim(0), filters = weight.dim(1), taps = weight.dim(2) / phases;
  const std::int64_t batch = result.dim(0), length = result.dim(2);
  Conv kernel{lowering.reshape(lowering[node.input(0)], {batch, channels, 1, node.input(0).dim(2)}),
              {},
              {},
              {1, 1},
              {0, taps - 1},
              {1, 1}};
  if (node.inputs().size() > 2) kernel.epilogue.bias = lowering.contiguous(lowering[node.input(2)], DType::f32);
  // The result keeps the input's layout. An input that many tiles would each gather from its planes is copied once.
  const bool is_planar = kernel.x.stride(1) != 1;
  constexpr std::int64_t most_gathers = 512;
  if (!all_flat(kernel.x) || (is_planar && taps * phases * filters > most_gathers)) {
    kernel.x = lowering.materialize(kernel.x, kernel.x.dtype, channels_last_order());
  }

  View w = lowering.reshape(lowering.contiguous(lowering[weight]), {1, channels, filters, taps, phases});
  w = *sliced(w, 3, taps - 1, taps, -1);
  w = lowering.materialize(transposed(w, is_planar ? Shape{0, 3, 1, 2, 4} : Shape{0, 3, 1, 4, 2}), w.dtype);
  kernel.w = lowering.reshape(w, {1, taps, channels, filters * phases});
  if (is_planar) {
    kernel.out = lowering.temporary(result.dtype(), {batch, filters, 1, length});
    kernel.phases = phases;
    kernel.crop = crop;
    lowering.emit(kernel);
    return {lowering.reshape(kernel.out, result.shape())};
  }

  // Channels-last, a cell's phases are consecutive outputs already.
  const std::int64_t cells = ceil_div(length + crop, phases);
  if (View& bias = kernel.epilogue.bias) {
    bias = lowering.materialize(broadcast_to(lowering.reshape(bias, {1, filters}), {phases, filters}), DType::f32);
    bias = lowering.reshape(bias, {phases * filters});
  }
  kernel.out = lowering.temporary(result.dtype(), {batch, phases * filters, 1, cells}, channels_last_order());
  lowering.emit(kernel);
  const View whole = dense_view(kernel.out.storage, result.dtype(), {batch, filters, cells * phases}, {0, 2, 1});
  return {*sliced(whole, 2, crop, length)};
}

}  // namespace pumice::plan
