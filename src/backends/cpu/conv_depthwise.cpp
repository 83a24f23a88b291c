// Depthwise convolution over channels-last cells. The residual and the norm are applied while a cell is in the cache.

#include "backends/cpu/conv.h"
#include "backends/cpu/epilogue.h"

namespace pumice::cpu {
namespace {

class DepthwiseOperator final : public Operator {
 public:
  DepthwiseOperator(const plan::Conv& kernel, const Setup& setup)
      : kernel_(kernel),
        shape_(kernel),
        channels_(kernel.groups),
        slides_(can_slide(kernel, shape_)),
        cells_(round_up(ceil_div(2048, channels_), slides_ ? sliding_cells : 4)),
        whole_(-kernel.padding[1], kernel.stride[1], shape_.out_width,
               shape_.width - (shape_.taps_wide - 1) * kernel.dilation[1]),
        filters_(kernel.w, {{{1, 0}}, {channels_, 1}, {shape_.depth(), channels_}}, channels_, false, setup, shared),
        x_offsets_(scratch.reserve<Index>(shape_.depth())),
        w_offsets_(scratch.reserve<Index>(shape_.depth())),
        sums_(scratch.reserve<float>(cells_ * channels_)) {}

  void run(const Context& context) const override {
    filters_.prepare(context);
    constexpr Index stretch = 256;
    const Index along = ceil_div(shape_.out_width, stretch), lines = shape_.images * shape_.out_height;
    const Index work = std::min(stretch, shape_.out_width) * channels_ * 4;
    context.each_item(lines * along, work, [&](Index item, std::byte* memory) {
      const Index line = item / along, first = item % along * stretch;
      run_line(context, line / shape_.out_height, line % shape_.out_height, first,
               std::min(shape_.out_width, first + stretch), memory);
    });
  }

 private:
  /// Over a shorter line, most of the sums would be thrown away.
  static bool can_slide(const plan::Conv& kernel, const ConvShape& shape) {
    return (shape.taps_wide == 3 || shape.taps_wide == 5) && kernel.stride[1] <= 2 && kernel.dilation[1] == 1 &&
           kernel.x.dtype == DType::f32 && 2 * shape.out_width > sliding_cells;
  }

  void run_line(const Context& context, Index image, Index y, Index begin, Index end, std::byte* memory) const {
    const Pointer input = context.at(kernel_.x) + image * kernel_.x.stride(0);
    float* sums = sums_.in(memory);
    for (Index x = begin, cells = 0; x < end; x += cells) {
      cells = slides_ ? sum_sliding(context, input, y, x, end, sums) : sum_listed(context, input, y, x, end, memory);
      const Destination to = conv_destination(context, kernel_, image, 0, y, x);
      finish_sums(context.simd, kernel_.epilogue, {sums, channels_, cells, channels_}, to);
      if (kernel_.norm) normalize(context, *kernel_.norm, to.out, image, y, x, cells, sums);
    }
  }

  /// Sums some of the cells from `x` to `end`, and returns how many.
  Index sum_sliding(const Context& context, const Pointer& input, Index y, Index x, Index end, float* sums) const {
    const Index top = tap_position(kernel_, 0, y, 0), x_row = kernel_.dilation[0] * kernel_.x.stride(2);
    const Inside rows(top, kernel_.dilation[0], shape_.taps_high, shape_.height);
    const Sliding job = {.cells = std::min(cells_, end - x),
                         .channels = channels_,
                         .rows = rows.end - rows.begin,
                         .taps = shape_.taps_wide,
                         .stride = kernel_.stride[1],
                         .left = tap_position(kernel_, 1, x, 0),
                         .width = shape_.width,
                         .x = (input + (top * kernel_.x.stride(2) + rows.begin * x_row)).as<float>(),
                         .x_row = x_row,
                         .x_column = kernel_.x.stride(3),
                         .w = filters_.at(context, 0, 0, rows.begin * shape_.taps_wide).as<float>(),
                         .out = sums};
    context.simd.slide(job);
    return job.cells;
  }

  /// The same for any window. Cells whose windows reach into the padding each have their own list of taps.
  Index sum_listed(const Context& context, const Pointer& input, Index y, Index x, Index end, std::byte* memory) const {
    const Depthwise job = {
        .cells = x >= whole_.begin && x < whole_.end ? std::min({cells_, whole_.end - x, end - x}) : 1,
        .channels = channels_,
        .taps = list_taps(y, x, memory),
        .x = input.data,
        .dtype = input.dtype,
        .x_step = kernel_.stride[1] * kernel_.x.stride(3),
        .x_offsets = x_offsets_.in(memory),
        .w = filters_.at(context, 0, 0, 0).as<float>(),
        .w_offsets = w_offsets_.in(memory),
        .out = sums_.in(memory)};
    context.simd.depthwise(job);
    return job.cells;
  }

  Index list_taps(Index y, Index x, std::byte* memory) const {
    const Index top = tap_position(kernel_, 0, y, 0), left = tap_position(kernel_, 1, x, 0);
    const Inside rows(top, kernel_.dilation[0], shape_.taps_high, shape_.height);
    const Inside columns(left, kernel_.dilation[1], shape_.taps_wide, shape_.width);
    Index count = 0;
    for (Index r = rows.begin; r < rows.end; ++r) {
      for (Index c = columns.begin; c < columns.end; ++c, ++count) {
        x_offsets_.in(memory)[count] = (top + r * kernel_.dilation[0]) * kernel_.x.stride(2) +
                                       (left + c * kernel_.dilation[1]) * kernel_.x.stride(3);
        w_offsets_.in(memory)[count] = (r * shape_.taps_wide + c) * channels_;
      }
    }
    return count;
  }

  void normalize(const Context& context, const plan::Norm& norm, const Block& results, Index image, Index y, Index x,
                 Index cells, float* stage) const {
    const plan::View& view = kernel_.normalized;
    const Pointer line = context.at(view) + (image * view.stride(0) + y * view.stride(2));
    const float* gain = context.at(norm.gain).as<float>();
    const float* bias = context.at(norm.bias).as<float>();
    for (Index cell = 0; cell < cells; ++cell) {
      const float* values = floats_at(context.simd, results.at(cell, 0).start, channels_, stage);
      produce_floats(context.simd, line + (x + cell) * view.stride(3), channels_, stage,
                     [&](float* out) { context.simd.layer_norm(values, gain, bias, norm.epsilon, out, channels_); });
    }
  }

  const plan::Conv& kernel_;
  ConvShape shape_;
  Index channels_;
  bool slides_;
  Index cells_;   ///< Summed at a time.
  Inside whole_;  ///< The cells of a line whose windows reach no padding at its ends.
  Panels filters_;
  Slot<Index> x_offsets_, w_offsets_;
  Slot<float> sums_;
};

}  // namespace

bool is_depthwise(const plan::Conv& kernel) {
  const auto is_cells = [](const plan::View& view) {
    return view.rank() == 4 && view.is_unit(1) && view.is_flat(0) && view.is_flat(2) && view.is_flat(3);
  };
  return kernel.groups > 1 && kernel.x.size(1) == kernel.groups && kernel.out.size(1) == kernel.groups &&
         is_cells(kernel.x) && is_cells(kernel.out) && (!kernel.normalized || is_cells(kernel.normalized));
}

OperatorPtr make_depthwise_conv(const plan::Conv& kernel, const Setup& setup) {
  return std::make_unique<DepthwiseOperator>(kernel, setup);
}

}  // namespace pumice::cpu
