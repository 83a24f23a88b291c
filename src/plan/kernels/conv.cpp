#include "plan/kernels/conv.h"

namespace pumice::plan {

bool Conv::canonicalize(const Target& target) {
  const bool keeps_channels_last = x.stride(1) != 1 || out.is_unit(1);
  return all_flat(x) && all_flat(out) && all_flat(epilogue.residual) && all_flat(normalized) && keeps_channels_last &&
         all_contiguous({&w, &epilogue.bias}) && (!norm || (norm->is_canonical() && target.accepts(*this)));
}

KernelCost Conv::cost() const {
  return {fmt::format("conv {} by {}{}{}", sizes_of(x.shape()), sizes_of(w.shape()), epilogue.suffix(),
                      norm ? " +norm" : ""),
          2.0 * static_cast<double>(out.elements()) * static_cast<double>(w.size(0) * w.size(1) * w.size(2))};
}

std::vector<View> Conv::lower(Lowering& lowering, const Node& node) {
  const Attributes& attributes = node.attributes();
  const auto pair = [&](const char* name) {
    return std::array{attributes.integers(name)[0], attributes.integers(name)[1]};
  };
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
  lowering.emit(Conv{x, w, out, pair("stride"), pair("padding"), pair("dilation"), groups});
  return {out};
}

}  // namespace pumice::plan
