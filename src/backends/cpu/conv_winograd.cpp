// A 3x3 convolution as Winograd's F(2x2, 3x3): a tile of 2x2 results takes 16 multiplications instead of 36.
//
// The 4x4 cells that a tile reads, and the filters, are each transformed into 16 planes. Each plane is one matrix
// product over the channels, and the results are sums and differences of the 16. Larger tiles would save more, but
// round several times as badly. Under dilation, a tile's cells lie as far apart as the taps do.

#include "backends/cpu/constants.h"
#include "backends/cpu/conv.h"
#include "backends/cpu/epilogue.h"

namespace pumice::cpu {
namespace {

constexpr Index winograd_planes = 16, widest_panel = 4 * max_lanes;

/// Along an axis of `size` results: each stretch of 2 * dilation starts `dilation` tiles.
Index tiles_along(Index size, Index dilation) {
  return size / (2 * dilation) * dilation + std::min(size % (2 * dilation), dilation);
}

/// G g G' for each filter g of `source` [9, count], where G = [1 0 0; 1/2 1/2 1/2; 1/2 -1/2 1/2; 0 0 1].
void transform_filters(const float* source, Index count, float* out, Index plane) {
  const auto spread = [](double a, double b, double c) { return std::array{a, (a + b + c) / 2, (a - b + c) / 2, c}; };
  for (Index i = 0; i < count; ++i) {
    const auto column = [&](Index x) {
      return spread(source[x * count + i], source[(3 + x) * count + i], source[(6 + x) * count + i]);
    };
    const auto left = column(0), middle = column(1), right = column(2);
    for (Index y = 0; y < 4; ++y) {
      const auto row = spread(left[y], middle[y], right[y]);
      for (Index x = 0; x < 4; ++x) out[(4 * y + x) * plane + i] = static_cast<float>(row[x]);
    }
  }
}

class WinogradOperator final : public Operator {
 public:
  WinogradOperator(const plan::Conv& kernel, const Setup& setup)
      : kernel_(kernel),
        shape_(kernel),
        panel_(setup.simd.panel),
        tiles_high_(tiles_along(shape_.out_height, kernel.dilation[0])),
        tiles_wide_(tiles_along(shape_.out_width, kernel.dilation[1])),
        tiles_(shape_.images * tiles_high_ * tiles_wide_),
        depth_(even_part(shape_.inputs, 128, max_lanes)),
        zeros_(depth_) {
    // Small filters stay in the second-level cache, beside few tiles. Others are read anew by each task.
    height_ = even_part(tiles_, shape_.inputs * shape_.outputs <= 64 * 64 ? 24 : 72, tile_rows);
    const Index threads = setup.pool.threads();
    const Index parts = threads == 1 ? 1 : ceil_div(4 * threads, ceil_div(tiles_, height_));
    width_ = even_part(shape_.outputs, std::clamp<Index>(round_up(shape_.outputs / parts, 64), 64, 256), panel_);
    // An odd number of cache lines spreads rows and planes over all the sets of the cache.
    const auto odd_lines = [](Index floats) { return (ceil_div(floats, max_lanes) | 1) * max_lanes; };
    input_row_ = odd_lines(depth_);
    input_plane_ = odd_lines(height_ * input_row_);
    sum_row_ = odd_lines(width_);
    sum_plane_ = odd_lines(height_ * sum_row_);
    inputs_ = scratch.reserve<float>(winograd_planes * input_plane_);
    sums_ = scratch.reserve<float>(winograd_planes * sum_plane_);
    stage_ = scratch.reserve<float>(std::max(winograd_planes * depth_, 4 * width_));
    pack_filters(setup);
  }

  void run(const Context& context) const override {
    const Index parts = ceil_div(shape_.outputs, width_);
    context.each(ceil_div(tiles_, height_) * parts, [&](Index task, std::byte* memory) {
      run_task(context, task / parts * height_, task % parts * width_, memory);
    });
  }

 private:
  /// Its first result.
  struct Tile {
    Index image, y, x;
  };

  Tile tile_at(Index index) const {
    const auto start = [](Index i, Index dilation) { return i + i / dilation * dilation; };
    const Index line = index / tiles_wide_;
    return {line / tiles_high_, start(line % tiles_high_, kernel_.dilation[0]),
            start(index % tiles_wide_, kernel_.dilation[1])};
  }

  /// Where a plane's panel starts. The order is that in which a task reads them: [depths, 16, panels, depth_, panel].
  Index filter_offset(Index plane, Index input, Index output) const {
    const Index outputs = round_up(shape_.outputs, panel_);
    return ((input / depth_ * winograd_planes + plane) * outputs + output) * depth_;
  }

  void pack_filters(const Setup& setup) {
    const Index inputs = shape_.inputs, outputs = shape_.outputs;
    const Index bytes = filter_offset(0, round_up(inputs, depth_), 0) * Index{sizeof(float)};
    const auto pack = [&](const Pointer& source, std::byte* packed) {
      setup.pool.run(ceil_div(outputs, panel_), [&](Index task, int /*thread*/) {
        const Index first = task * panel_, count = std::min(panel_, outputs - first);
        std::array<float, 9 * widest_panel> taps;
        for (Index k = 0; k < inputs; ++k) {
          load_block(setup.simd, {source + (k * outputs + first), inputs * outputs}, 9, count, taps.data(), count);
          float* to = reinterpret_cast<float*>(packed) + filter_offset(0, k, first) + k % depth_ * panel_;
          transform_filters(taps.data(), count, to, filter_offset(1, 0, 0));
        }
      });
    };
    const std::string form = "winograd " + to_string({panel_, inputs, outputs});
    filters_ = reinterpret_cast<const float*>(setup.constants.packed(kernel_.w, form, bytes, pack));
  }

  void run_task(const Context& context, Index first_tile, Index first_output, std::byte* memory) const {
    const Index tiles = std::min(height_, tiles_ - first_tile),
                outputs = std::min(width_, shape_.outputs - first_output);
    Product product = {.rows = tiles, .a_row = input_row_, .b_step = panel_, .c_row = sum_row_};
    for (Index k = 0; k < shape_.inputs; k += depth_) {
      product.depth = std::min(depth_, shape_.inputs - k);
      product.accumulate = k > 0;
      for (Index t = 0; t < tiles; ++t) {
        read_tile(context, tile_at(first_tile + t), k, product.depth, inputs_.in(memory) + t * input_row_, memory);
      }
      for (Index plane = 0; plane < winograd_planes; ++plane) {
        product.a = inputs_.in(memory) + plane * input_plane_;
        // One panel at a time, which stays in the first-level cache while all the strips pass it.
        for (Index o = 0; o < outputs; o += panel_) {
          product.columns = std::min(panel_, outputs - o);
          product.b = filters_ + filter_offset(plane, k, first_output + o);
          product.c = sums_.in(memory) + plane * sum_plane_ + o;
          context.simd.multiply(product);
        }
      }
    }
    for (Index t = 0; t < tiles; ++t) {
      context.simd.winograd_output(sums_.in(memory) + t * sum_row_, sum_plane_, outputs, stage_.in(memory), width_);
      write_tile(context, tile_at(first_tile + t), first_output, outputs, stage_.in(memory));
    }
  }

  void read_tile(const Context& context, const Tile& tile, Index channel, Index count, float* to,
                 std::byte* memory) const {
    const plan::View& view = kernel_.x;
    const Pointer image = context.at(view) + (tile.image * view.stride(0) + channel);
    const Block cells = {image, view.stride(2), view.stride(3)};
    std::array<const float*, winograd_planes> sources;
    for (Index i = 0; i < winograd_planes; ++i) {
      const Index y = tap_position(kernel_, 0, tile.y, i / 4), x = tap_position(kernel_, 1, tile.x, i % 4);
      const bool is_inside = y >= 0 && y < shape_.height && x >= 0 && x < shape_.width;
      sources[i] = is_inside ? floats_at(context.simd, cells.at(y, x).start, count, stage_.in(memory) + i * depth_)
                             : zeros_.data();
    }
    context.simd.winograd_input(sources, count, to, input_plane_);
  }

  void write_tile(const Context& context, const Tile& tile, Index channel, Index count, float* results) const {
    const auto [down, across] = kernel_.dilation;
    const Index cells = tile.x + across < shape_.out_width ? 2 : 1;
    for (Index line = 0; line < 2 && tile.y + line * down < shape_.out_height; ++line) {
      Destination to = conv_destination(context, kernel_, tile.image, channel, tile.y + line * down, tile.x);
      to.out.row *= across;
      to.residual.row *= across;
      finish_sums(context.simd, kernel_.epilogue, {results + 2 * line * width_, width_, cells, count}, to);
    }
  }

  const plan::Conv& kernel_;
  ConvShape shape_;
  Index panel_, tiles_high_, tiles_wide_, tiles_;
  Index depth_;                   ///< Input channels transformed at a time.
  Index height_ = 0, width_ = 0;  ///< Tiles and output channels in a task.
  Index input_row_ = 0, input_plane_ = 0, sum_row_ = 0, sum_plane_ = 0;
  std::vector<float> zeros_;
  const float* filters_ = nullptr;
  Slot<float> inputs_, sums_, stage_;
};

}  // namespace

OperatorPtr make_winograd_conv(const plan::Conv& kernel, const Setup& setup) {
  const ConvShape shape(kernel);
  constexpr Index fewest_channels = 32, fewest_tiles = 2 * tile_rows;
  if (shape.taps_high != 3 || shape.taps_wide != 3 || kernel.stride != decltype(kernel.stride){1, 1} ||
      shape.groups != 1 || std::min(shape.inputs, shape.outputs) < fewest_channels || !kernel.x.is_unit(1) ||
      !setup.constants.holds(kernel.w)) {
    return nullptr;
  }
  // The direct form skips taps in the padding, which under a wide dilation are most of them.
  Index tiles = 1, taps = 1;
  for (const int axis : {0, 1}) {
    const Index results = kernel.out.size(2 + axis);
    Index inside = 0;
    for (Index tap = 0; tap < 3; ++tap) {
      const Inside reading(tap_position(kernel, axis, 0, tap), 1, results, kernel.x.size(2 + axis));
      inside += reading.end - reading.begin;
    }
    tiles *= tiles_along(results, kernel.dilation[axis]);
    taps *= inside;
  }
  if (tiles < fewest_tiles || winograd_planes * tiles > taps * 4 / 5) return nullptr;
  return std::make_unique<WinogradOperator>(kernel, setup);
}

}  // namespace pumice::cpu
