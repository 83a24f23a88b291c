// Convolution with one row of the product for each output channel, and vectors along the width.
// A task copies a stretch of the input once, with its padding, and each tap reads that copy at its own offset.

#include "backends/cpu/conv.h"
#include "backends/cpu/epilogue.h"

namespace pumice::cpu {
namespace {

/// The copy should fit the first-level cache where it can, and a stretch be long enough to pay for its task.
constexpr Index planar_stage_floats = 6144, shortest_stretch = 64, longest_stretch = 512;

class PlanarConvOperator final : public Operator {
 public:
  PlanarConvOperator(const plan::Conv& kernel, const Setup& setup)
      : kernel_(kernel),
        shape_(kernel),
        strip_(even_part(shape_.outputs, tile_rows)),
        stored_(kernel.out.is_unit(3) ? strip_ : max_lanes * strip_),
        filters_(kernel.w, shape_.filters(), strip_, false, setup, shared) {
    // Taps that are a whole number of strides apart share a copy, unless they are far apart.
    const Index reach = (shape_.taps_wide - 1) * kernel.dilation[1] / kernel.stride[1];
    std::vector<Index> copy_of_tap;
    for (Index tap = 0; tap < shape_.taps_wide; ++tap) {
      const auto shares = [&](Index first) {
        return (tap - first) * kernel.dilation[1] % kernel.stride[1] == 0 && kernel.dilation[1] <= shortest_stretch;
      };
      copy_of_tap.push_back(std::ranges::find_if(first_taps_, shares) - first_taps_.begin());
      if (copy_of_tap.back() == std::ssize(first_taps_)) first_taps_.push_back(tap);
    }
    halo_ = std::ssize(first_taps_) == shape_.taps_wide ? 0 : reach;

    const Index lines = shape_.taps_high * std::ssize(first_taps_) * shape_.inputs;
    const Index panel = setup.simd.panel;
    const Index fitting = std::clamp(planar_stage_floats / lines, shortest_stretch, longest_stretch);
    stretch_ = even_part(shape_.out_width, fitting / panel * panel, panel);
    // An odd number of cache lines spreads the copy's rows over all the sets of the cache.
    pitch_ = (ceil_div(stretch_ + halo_, max_lanes) | 1) * max_lanes;
    for (Index k = 0; k < shape_.depth(); ++k) {
      const Index tap = k / shape_.inputs % shape_.taps_wide, copy = copy_of_tap[tap];
      const Index line = k / shape_.inputs / shape_.taps_wide * std::ssize(first_taps_) + copy;
      const Index shift = (tap - first_taps_[copy]) * kernel.dilation[1] / kernel.stride[1];
      offsets_.push_back((line * shape_.inputs + k % shape_.inputs) * pitch_ + shift);
    }
    stage_ = scratch.reserve<float>(lines * pitch_);
    sums_ = scratch.reserve<float>(stored_ * stretch_);

    // Short signals have too few stretches to occupy the threads, so their channels are shared out as well.
    stretches_ = shape_.images * shape_.groups * shape_.out_height * ceil_div(shape_.out_width, stretch_);
    const Index wanted = ceil_div(8 * Index{setup.pool.threads()}, stretches_);
    channels_ =
        even_part(shape_.outputs, std::max<Index>(ceil_div(shape_.outputs, wanted * strip_), 8) * strip_, strip_);
  }

  void run(const Context& context) const override {
    filters_.prepare(context);
    const Index parts = ceil_div(shape_.outputs, channels_), along = ceil_div(shape_.out_width, stretch_);
    const Index work = ceil_div(shape_.depth() * channels_, 8) * stretch_;
    context.each_item(stretches_ * parts, work, [&](Index item, std::byte* memory) {
      const Index line = item % stretches_ / along, plane = line / shape_.out_height;
      const Stretch stretch = {plane / shape_.groups, plane % shape_.groups, line % shape_.out_height,
                               item % along * stretch_};
      copy_input(context, stretch, stage_.in(memory));
      multiply(context, stretch, item / stretches_ * channels_, memory);
    });
  }

 private:
  struct Stretch {
    Index image, group, y, x;
  };

  void copy_input(const Context& context, const Stretch& stretch, float* to) const {
    const plan::View& x = kernel_.x;
    const Pointer plane = context.at(x) + (stretch.image * x.stride(0) + stretch.group * shape_.inputs * x.stride(1));
    const Index count = stretch_ + halo_, step = kernel_.stride[1];
    for (Index tap_y = 0; tap_y < shape_.taps_high; ++tap_y) {
      const Index y = tap_position(kernel_, 0, stretch.y, tap_y);
      for (const Index tap_x : first_taps_) {
        const Index left = tap_position(kernel_, 1, stretch.x, tap_x);
        const Inside inside(left, step, y >= 0 && y < shape_.height ? count : 0, shape_.width);
        const Index length = inside.end - inside.begin;
        for (Index channel = 0; channel < shape_.inputs && length < count; ++channel) {
          std::fill_n(to + channel * pitch_, inside.begin, 0.0F);
          std::fill_n(to + channel * pitch_ + inside.end, count - inside.end, 0.0F);
        }
        if (length > 0) {
          const Pointer first = plane + (y * x.stride(2) + (left + inside.begin * step) * x.stride(3));
          load_block(context.simd, {first, x.stride(1), step * x.stride(3)}, shape_.inputs, length, to + inside.begin,
                     pitch_);
        }
        to += shape_.inputs * pitch_;
      }
    }
  }

  void multiply(const Context& context, const Stretch& stretch, Index first_channel, std::byte* memory) const {
    Product product = {.columns = std::min(stretch_, shape_.out_width - stretch.x),
                       .depth = shape_.depth(),
                       .a_row = 1,
                       .a_step = strip_,
                       .b = stage_.in(memory),
                       .b_panel = context.simd.panel,
                       .b_row_offsets = offsets_.data(),
                       .c_row = stretch_};
    const Index end = std::min(shape_.outputs, first_channel + channels_);
    for (Index first = first_channel; first < end; first += stored_) {
      const Sums sums = {sums_.in(memory), stretch_, std::min(stored_, end - first), product.columns};
      const Destination cells = conv_destination(context, kernel_, stretch.image,
                                                 stretch.group * shape_.outputs + first, stretch.y, stretch.x);
      const Destination to = {cells.out.transposed(), cells.residual.transposed(), nullptr, cells.column_bias};
      product.upcoming = to.upcoming();
      for (Index o = 0; o < sums.rows; o += strip_) {
        product.rows = std::min(strip_, sums.rows - o);
        product.a = filters_.at(context, stretch.group, first + o, 0).as<float>();
        product.c = sums.data + o * stretch_;
        context.simd.multiply(product);
      }
      finish_sums(context.simd, kernel_.epilogue, sums, to);
    }
  }

  const plan::Conv& kernel_;
  ConvShape shape_;
  Index strip_;   ///< Output channels in a register tile.
  Index stored_;  ///< Those stored at a time: whole cache lines of them, where the result is channels-last.
  Panels filters_;
  std::vector<Index> first_taps_;  ///< For each copy of an input line, the tap at which it starts.
  std::vector<Index> offsets_;     ///< For each depth, where it reads the copies.
  Index halo_ = 0, stretch_ = 0, pitch_ = 0, stretches_ = 0, channels_ = 0;
  Slot<float> stage_, sums_;
};

}  // namespace

OperatorPtr make_planar_conv(const plan::Conv& kernel, const Setup& setup) {
  return std::make_unique<PlanarConvOperator>(kernel, setup);
}

}  // namespace pumice::cpu
