#include "backends/cpu/conv.h"

#include "backends/cpu/gemm.h"

namespace pumice::cpu {
namespace {

/// A product with one row for each cell of the result. Each strip gathers its own windows, so they are never stored.
class CellConvOperator final : public Gemm {
 public:
  CellConvOperator(const plan::Conv& kernel, const ConvShape& shape, const Setup& setup)
      : Gemm(shape.images * shape.out_height * shape.out_width, kernel.w, shape.filters(), kernel.epilogue, setup),
        kernel_(kernel),
        shape_(shape),
        reads_in_place_(is_pointwise_over_rows(kernel, shape)),
        writes_rows_(has_even_cells(kernel.out) &&
                     (!kernel.epilogue.residual || has_even_cells(kernel.epilogue.residual))) {}

 private:
  /// Whether one stride leads from each cell to the next, across lines and images too.
  static bool has_even_cells(const plan::View& view) {
    const Index height = view.size(2), width = view.size(3);
    return width > 1 && (height == 1 || view.stride(2) == width * view.stride(3)) &&
           (view.size(0) == 1 || view.stride(0) == height * width * view.stride(3));
  }

  /// Whether the input is already the product's matrix.
  static bool is_pointwise_over_rows(const plan::Conv& kernel, const ConvShape& shape) {
    const plan::View& x = kernel.x;
    const bool keeps_cells = shape.depth() == shape.inputs && shape.out_height == shape.height &&
                             shape.out_width == shape.width && kernel.stride == decltype(kernel.stride){1, 1};
    return keeps_cells && has_even_cells(x) && x.dtype == DType::f32 && x.is_unit(1);
  }

  struct Cell {
    Index image, y, x;
  };

  Cell cell_of(Index row) const {
    const Index line = row / shape_.out_width;
    return {line / shape_.out_height, line % shape_.out_height, row % shape_.out_width};
  }

  /// Under a wide dilation, most taps lie in the padding for all of a strip's cells.
  Region trim(const Region& region) const override {
    if (kernel_.dilation == decltype(kernel_.dilation){1, 1} || shape_.inputs < 64) return region;
    const auto is_padding = [&](Index tap) {
      for (Index r = 0; r < region.rows; ++r) {
        const Cell cell = cell_of(region.row + r);
        const Index y = tap_position(kernel_, 0, cell.y, tap / shape_.taps_wide);
        const Index x = tap_position(kernel_, 1, cell.x, tap % shape_.taps_wide);
        if (y >= 0 && y < shape_.height && x >= 0 && x < shape_.width) return false;
      }
      return true;
    };
    const Index channels = shape_.inputs;
    Index begin = region.column, end = begin + region.columns;
    while (begin < end && is_padding(begin / channels)) begin = std::min(end, round_up(begin + 1, channels));
    while (begin < end && is_padding((end - 1) / channels)) end = (end - 1) / channels * channels;
    return {region.batch, region.row, region.rows, begin, end - begin};
  }

  Strip read(const Context& context, const Region& region, float* stage) const override {
    const plan::View& x = kernel_.x;
    const Pointer group = context.at(x) + region.batch * shape_.inputs * x.stride(1);
    if (reads_in_place_) return {(group + (region.row * x.stride(3) + region.column)).as<float>(), x.stride(3)};
    const Index line_depth = shape_.taps_wide * shape_.inputs;
    for (Index r = 0; r < region.rows; ++r) {
      const Cell cell = cell_of(region.row + r);
      const Index left = tap_position(kernel_, 1, cell.x, 0);
      const Inside taps(left, kernel_.dilation[1], shape_.taps_wide, shape_.width);
      for (Index done = 0, count = 0; done < region.columns; done += count) {
        const Index k = region.column + done;
        count = std::min(region.columns - done, line_depth - k % line_depth);
        float* to = stage + r * region.columns + done;
        const Index y = tap_position(kernel_, 0, cell.y, k / line_depth);
        if (y < 0 || y >= shape_.height) {
          std::fill_n(to, count, 0.0F);
          continue;
        }
        const Block line = {group + (cell.image * x.stride(0) + y * x.stride(2) + left * x.stride(3)),
                            kernel_.dilation[1] * x.stride(3), x.stride(1)};
        gather_line(context.simd, line, taps, k % line_depth, count, to);
      }
    }
    return {stage, region.columns};
  }

  /// Elements `first` to `first + count` of one line of a window, which is [taps, channels].
  void gather_line(const Simd& simd, const Block& line, Inside taps, Index first, Index count, float* to) const {
    const Index channels = shape_.inputs;
    const Index begin = std::clamp(taps.begin * channels, first, first + count);
    const Index end = std::clamp(taps.end * channels, begin, first + count);
    std::fill(to, to + (begin - first), 0.0F);
    std::fill(to + (end - first), to + count, 0.0F);
    for (Index k = begin; k < end;) {
      const Index columns = std::min(end - k, channels - k % channels);
      const Index rows = columns == channels ? (end - k) / channels : 1;
      load_block(simd, line.at(k / channels, k % channels), rows, columns, to + (k - first), columns);
      k += rows * columns;
    }
  }

  std::pair<Destination, Index> destination(const Context& context, const Region& region) const override {
    const Cell cell = writes_rows_ ? Cell{0, 0, region.row} : cell_of(region.row);
    const Index channel = region.batch * shape_.outputs + region.column;
    return {conv_destination(context, kernel_, cell.image, channel, cell.y, cell.x),
            writes_rows_ ? region.rows : std::min(region.rows, shape_.out_width - cell.x)};
  }

  const plan::Conv& kernel_;
  ConvShape shape_;
  bool reads_in_place_;
  bool writes_rows_;  ///< Whether a strip's results are evenly spaced even where it passes the end of a line.
};

}  // namespace

OperatorPtr make_operator(const plan::Conv& kernel, const Setup& setup) {
  if (is_depthwise(kernel)) return make_depthwise_conv(kernel, setup);
  if (OperatorPtr winograd = make_winograd_conv(kernel, setup)) return winograd;
  // Vectors run along the channels or the width. The layout decides, unless that wastes many more lanes.
  const ConvShape shape(kernel);
  const auto use = [&](Index size) {
    return static_cast<double>(size) / static_cast<double>(round_up(size, setup.simd.panel));
  };
  const double bias_to_channels = kernel.x.stride(1) == 1 ? 1.5 : 0.6;
  // Without windows to gather, turning the cells there and back costs more than idle lanes.
  const bool is_product = kernel.x.stride(1) == 1 && shape.depth() == shape.inputs && shape.outputs >= max_lanes;
  if (!is_product && bias_to_channels * use(shape.outputs) < use(shape.out_width)) {
    return make_planar_conv(kernel, setup);
  }
  return std::make_unique<CellConvOperator>(kernel, shape, setup);
}

}  // namespace pumice::cpu
