// Each tap of the window is loaded for a patch of results, and folded into their maxima.

#include <cmath>

#include "backends/cpu/conv.h"

namespace pumice::cpu {
namespace {

class MaxPoolOperator final : public Operator {
 public:
  explicit MaxPoolOperator(const plan::MaxPool& kernel)
      : kernel_(kernel),
        is_planar_(!kernel.x.is_unit(1) || kernel.x.size(1) == 1),
        channels_(even_part(kernel.x.size(1), is_planar_ ? 16 : 256)),
        cells_(even_part(kernel.out.size(3), patch_floats / channels_)),
        tap_(scratch.reserve<float>(patch_floats)),
        largest_(scratch.reserve<float>(patch_floats)) {}

  void run(const Context& context) const override {
    const plan::View& out = kernel_.out;
    const Index along = ceil_div(out.size(3), cells_), parts = ceil_div(out.size(1), channels_);
    const Index work = channels_ * cells_ * kernel_.kernel[0] * kernel_.kernel[1];
    context.each_item(out.size(0) * parts * out.size(2) * along, work, [&](Index item, std::byte* memory) {
      const Index line = item / along, plane = line / out.size(2);
      pool(context, plane / parts, plane % parts * channels_, line % out.size(2), item % along * cells_, memory);
    });
  }

 private:
  static constexpr Index patch_floats = 2048;

  void pool(const Context& context, Index image, Index channel, Index y, Index x, std::byte* memory) const {
    const Index cells = std::min(cells_, kernel_.out.size(3) - x);
    const Index channels = std::min(channels_, kernel_.out.size(1) - channel);
    const auto line_of = [&](const plan::View& view, Index row, Index column, Index step) {
      const Pointer plane = context.at(view) + (image * view.stride(0) + channel * view.stride(1));
      const Block line = {plane + (row * view.stride(2) + column * view.stride(3)), step * view.stride(3),
                          view.stride(1)};
      return is_planar_ ? line.transposed() : line;
    };
    // The patch has the input's layout: [channels, cells] or [cells, channels].
    const Index pitch = is_planar_ ? cells : channels;
    float* tap = tap_.in(memory);
    float* largest = largest_.in(memory);
    std::fill_n(largest, cells * channels, -INFINITY);
    const Index top = y * kernel_.stride[0] - kernel_.padding[0];
    const Inside rows(top, kernel_.dilation[0], kernel_.kernel[0], kernel_.x.size(2));
    for (Index r = rows.begin; r < rows.end; ++r) {
      for (Index c = 0; c < kernel_.kernel[1]; ++c) {
        const Index step = kernel_.stride[1], left = x * step - kernel_.padding[1] + c * kernel_.dilation[1];
        const Inside inside(left, step, cells, kernel_.x.size(3));
        const Index count = inside.end - inside.begin;
        if (count == 0) continue;
        if (count < cells) std::fill_n(tap, cells * channels, -INFINITY);
        load_block(context.simd, line_of(kernel_.x, top + r * kernel_.dilation[0], left + inside.begin * step, step),
                   is_planar_ ? channels : count, is_planar_ ? count : channels,
                   tap + inside.begin * (is_planar_ ? 1 : channels), pitch);
        context.simd.binary(ir::Op::maximum, largest, tap, largest, cells * channels);
      }
    }
    store_block(context.simd, largest, pitch, cells * channels / pitch, pitch, line_of(kernel_.out, y, x, 1));
  }

  const plan::MaxPool& kernel_;
  bool is_planar_;
  Index channels_, cells_;  ///< In a patch.
  Slot<float> tap_, largest_;
};

}  // namespace

// The decomposition pools one axis after the other, which suits large windows.
bool suits_max_pool(const Node& node) {
  const Value x = node.input(0);
  return x.rank() == 4 && is_float(x.dtype()) && x.type().elements() > 0 &&
         element_count(node.attributes().integers("kernel")) <= 16;
}

OperatorPtr make_operator(const plan::MaxPool& kernel, const Setup& /*setup*/) {
  return std::make_unique<MaxPoolOperator>(kernel);
}

}  // namespace pumice::cpu
