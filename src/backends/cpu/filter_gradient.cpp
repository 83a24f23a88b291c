// The filters' gradient is the product of x's patches [channels * taps, positions] and dy [positions, filters]. Patches
// are gathered a few positions at a time. A small gradient is summed in parts, which depend on the shapes alone.

#include "backends/cpu/operators.h"

namespace pumice::cpu {
namespace {

class FilterGradientOperator final : public Operator {
 public:
  explicit FilterGradientOperator(const plan::FilterGradient& kernel)
      : kernel_(kernel),
        taps_(kernel.out.size(2) * kernel.out.size(3)),
        channels_(kernel.out.size(1)),
        filters_(kernel.out.size(0) / kernel.groups),
        positions_(kernel.dy.size(0) * kernel.dy.size(2) * kernel.dy.size(3)),
        tile_channels_(even_part(channels_, ceil_div(tile_height, taps_))),
        pitch_(even_part(filters_, tile_width, max_lanes)),
        tiles_(kernel.groups * ceil_div(channels_, tile_channels_) * ceil_div(filters_, pitch_)),
        part_size_(round_up(ceil_div(positions_, ceil_div(enough_tasks, tiles_)), 4 * chunk)),
        parts_(ceil_div(positions_, part_size_)),
        tile_size_(tile_channels_ * taps_ * pitch_),
        sums_(shared.reserve<float>(tiles_ * parts_ * tile_size_)),
        patches_(scratch.reserve<float>(tile_channels_ * taps_ * chunk)),
        dy_(scratch.reserve<float>(chunk * pitch_)) {}

  void run(const Context& context) const override {
    float* sums = sums_.in(context.shared);
    context.each(tiles_ * parts_, [&](Index task, std::byte* memory) {
      sum_part(context, tile_at(task / parts_), task % parts_ * part_size_, sums + task * tile_size_, memory);
    });
    context.each_item(tiles_, parts_ * tile_size_, [&](Index index, std::byte* /*memory*/) {
      const Tile tile = tile_at(index);
      float* total = sums + index * parts_ * tile_size_;
      for (Index part = 1; part < parts_; ++part) {
        context.simd.binary(ir::Op::add, total, total + part * tile_size_, total, tile_size_);
      }
      const Block out = {context.at(kernel_.out), 1, channels_ * taps_};
      store_block(context.simd, total, pitch_, tile.channels * taps_, tile.filters,
                  out.at(tile.channel * taps_, tile.group * filters_ + tile.filter));
    });
  }

 private:
  static constexpr Index chunk = 96, tile_height = 192, tile_width = 128, enough_tasks = 64;

  /// The first channel and filter count within the group.
  struct Tile {
    Index group, channel, channels, filter, filters;
  };

  Tile tile_at(Index index) const {
    const Index across = ceil_div(filters_, pitch_), down = ceil_div(channels_, tile_channels_);
    const Index channel = index / across % down * tile_channels_, filter = index % across * pitch_;
    return {index / across / down, channel, std::min(tile_channels_, channels_ - channel), filter,
            std::min(pitch_, filters_ - filter)};
  }

  void sum_part(const Context& context, const Tile& tile, Index begin, float* sums, std::byte* memory) const {
    const Index end = std::min(begin + part_size_, positions_), width = kernel_.dy.size(3);
    std::fill_n(sums, tile_size_, 0.0F);
    std::fill_n(dy_.in(memory), chunk * pitch_, 0.0F);
    for (Index first = begin; first < end; first += chunk) {
      const Index count = std::min(chunk, end - first);
      std::fill_n(patches_.in(memory), tile.channels * taps_ * chunk, 0.0F);
      for (Index done = 0, length = 0; done < count; done += length) {
        length = std::min(count - done, width - (first + done) % width);
        gather(context, tile, first + done, length, patches_.in(memory) + done, dy_.in(memory) + done * pitch_);
      }
      context.simd.multiply({.rows = tile.channels * taps_,
                             .columns = tile.filters,
                             .depth = count,
                             .a = patches_.in(memory),
                             .a_row = chunk,
                             .b = dy_.in(memory),
                             .b_step = pitch_,
                             .b_panel = context.simd.panel,
                             .c = sums,
                             .c_row = pitch_,
                             .accumulate = true});
    }
  }

  /// For `length` positions in one row of dy. Taps in the padding are left as they are.
  void gather(const Context& context, const Tile& tile, Index position, Index length, float* patches,
              float* slopes) const {
    const plan::View &x = kernel_.x, &dy = kernel_.dy;
    const Index column = position % dy.size(3), row = position / dy.size(3) % dy.size(2);
    const Index image = position / dy.size(3) / dy.size(2), step = kernel_.stride[1];
    const Block line = {context.at(dy) + (image * dy.stride(0) + row * dy.stride(2)), dy.stride(3), dy.stride(1)};
    load_block(context.simd, line.at(column, tile.group * filters_ + tile.filter), length, tile.filters, slopes,
               pitch_);

    const Pointer planes =
        context.at(x) + (image * x.stride(0) + (tile.group * channels_ + tile.channel) * x.stride(1));
    for (Index tap = 0, across = kernel_.out.size(3); tap < taps_; ++tap) {
      const Index top = row * kernel_.stride[0] + tap / across * kernel_.dilation[0] - kernel_.padding[0];
      const Index left = column * step + tap % across * kernel_.dilation[1] - kernel_.padding[1];
      const Index from = std::max<Index>(-floor_div(left, step), 0);
      const Index to = std::min(floor_div(x.size(3) - 1 - left, step) + 1, length);
      if (top < 0 || top >= x.size(2) || from >= to) continue;
      const Pointer start = planes + (top * x.stride(2) + (left + from * step) * x.stride(3));
      load_block(context.simd, {start, x.stride(1), step * x.stride(3)}, tile.channels, to - from,
                 patches + tap * chunk + from, taps_ * chunk);
    }
  }

  const plan::FilterGradient& kernel_;
  Index taps_, channels_, filters_, positions_;
  Index tile_channels_, pitch_, tiles_, part_size_, parts_, tile_size_;
  Slot<float> sums_, patches_, dy_;
};

}  // namespace

OperatorPtr make_operator(const plan::FilterGradient& kernel, const Setup& /*setup*/) {
  return std::make_unique<FilterGradientOperator>(kernel);
}

}  // namespace pumice::cpu
