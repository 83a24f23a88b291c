#include "backends/cpu/gemm.h"

#include <tuple>

#include "backends/cpu/simd/features.h"

namespace pumice::cpu {
namespace {

/// A strip of this depth takes 12 KB, well within any first-level cache.
constexpr Index strip_depth = 512;
/// A single strip has no use for the cache, and reads whole panels in one go if they are no deeper than this.
constexpr Index streamed_depth = 8192;
/// Preparing a block of b costs as much as a few rows do, so tasks are tall.
constexpr Index tallest_task = 576, shortest_task = 48;
/// Up to this many rows, converting weights in each tile costs less than a pass that widens them.
constexpr Index most_rows_over_halves = 4 * tile_rows;
constexpr Index widest_task = 512;

}  // namespace

Tiling::Tiling(Index batches, Index rows, Index columns, Index column_bytes, const Setup& setup)
    : batches_(batches), rows_(rows), columns_(columns) {
  static const Index cache_bytes = std::clamp<Index>(level2_cache_bytes() / 2, 128 << 10, 512 << 10);
  const Index threads = setup.pool.threads();
  const Index wanted = threads == 1 ? 1 : 8 * threads;
  const Index unit = rows <= 2 ? 2 * setup.simd.panel : setup.simd.panel;
  const Index widest = std::max(unit, std::min(widest_task, cache_bytes / column_bytes) / unit * unit);
  const auto cut = [&](Index height, Index width) {
    height_ = even_part(rows, round_up(height, tile_rows), tile_rows);
    width_ = even_part(columns, round_up(width, unit), unit);
    row_blocks_ = ceil_div(rows, height_);
    column_blocks_ = ceil_div(columns, width_);
  };
  // The work in a task is roughly its width times `column_bytes` for each strip; below this it is not worth sharing.
  constexpr Index least_work = 64 << 10;
  const auto work = [&] { return height_ / tile_rows * width_ * column_bytes; };
  for (cut(tallest_task, widest); tasks() < wanted && work() >= 2 * least_work;) {
    if (height_ >= 2 * shortest_task && (height_ > 2 * width_ || width_ == unit)) {
      cut(height_ / 2, width_);
    } else if (width_ > unit) {
      cut(height_, width_ / 2);
    } else {
      break;
    }
  }
}

Region Tiling::task(Index index) const {
  const Index column = index % column_blocks_ * width_;
  const Index row = index / column_blocks_ % row_blocks_ * height_;
  return {index / column_blocks_ / row_blocks_, row, std::min(height_, rows_ - row), column,
          std::min(width_, columns_ - column)};
}

Gemm::Gemm(Index rows, const plan::View& b, const Matrices& matrices, const plan::Epilogue& epilogue,
           const Setup& setup)
    : epilogue_(epilogue),
      b_(b, matrices, setup.simd.panel, true, setup, shared),
      depth_(matrices.depth.size),
      depth_block_(even_part(depth_, rows <= tile_rows ? streamed_depth : strip_depth, 16)),
      tiling_(plan::size_of(matrices.batch), rows, matrices.columns.size, depth_block_ * Index{sizeof(float)}, setup),
      // A shallow and narrow strip would take longer to set up than to multiply, so it gets more rows.
      strip_rows_(tile_rows * std::clamp<Index>(strip_depth / std::max(depth_block_, tiling_.width()), 1, 16)),
      widens_(b_.is_half() && rows > most_rows_over_halves && !setup.simd.converts_for_free) {
  stage_ = scratch.reserve<float>(strip_rows_ * depth_block_);
  widened_ = scratch.reserve<float>(widens_ ? depth_block_ * tiling_.width() : 0);
  sums_ = scratch.reserve<float>((depth_block_ < depth_ ? tiling_.height() : strip_rows_) * tiling_.width());
}

void Gemm::run(const Context& context) const {
  b_.prepare(context);
  context.each(tiling_.tasks(), [&](Index task, std::byte* memory) { run_task(context, tiling_.task(task), memory); });
}

void Gemm::run_task(const Context& context, const Region& task, std::byte* memory) const {
  const Simd& simd = context.simd;
  Product product = {.columns = task.columns, .b_step = simd.panel, .c_row = tiling_.width()};
  product.b_is_half = b_.is_half() && !widens_;
  for (Index k = 0; k < depth_; k += depth_block_) {
    const Index depth = std::min(depth_block_, depth_ - k);
    product.accumulate = k > 0;
    Pointer b = b_.at(context, task.batch, task.column, k);
    product.b_panel = widens_ ? depth * simd.panel : b_.pitch();
    if (widens_) {
      load_block(simd, {b, b_.pitch(), 1}, ceil_div(task.columns, simd.panel), product.b_panel, widened_.in(memory),
                 product.b_panel);
      b = {reinterpret_cast<std::byte*>(widened_.in(memory)), DType::f32, sizeof(float)};
    }
    for (Index done = 0; done < task.rows; done += product.rows) {
      // The last strip gets at least half a tile, because a thinner one cannot keep the processor busy.
      const Index left = task.rows - done;
      product.rows =
          left > strip_rows_ && left < strip_rows_ + tile_rows / 2 ? left - tile_rows / 2 : std::min(strip_rows_, left);
      const Region region = trim({task.batch, task.row + done, product.rows, k, depth});
      const Strip a = read(context, region, stage_.in(memory));
      product.depth = region.columns;
      product.b = (b + (region.column - k) * simd.panel).data;
      product.a = a.data;
      product.a_row = a.pitch;
      product.c = sums_.in(memory) + (depth_block_ < depth_ ? done * product.c_row : 0);
      if (k + depth < depth_) {
        simd.multiply(product);
      } else {
        finish_strip(context, {task.batch, task.row + done, product.rows, task.column, task.columns}, product);
      }
    }
  }
}

/// Adds the last block of depths to a strip's sums, and stores them.
void Gemm::finish_strip(const Context& context, Region strip, Product& product) const {
  auto [to, rows] = destination(context, strip);
  product.upcoming = to.upcoming();
  context.simd.multiply(product);
  for (float* sums = product.c;; std::tie(to, rows) = destination(context, strip)) {
    finish_sums(context.simd, epilogue_, {sums, product.c_row, rows, strip.columns}, to);
    if (rows == strip.rows) return;
    sums += rows * product.c_row;
    strip.row += rows;
    strip.rows -= rows;
  }
}

}  // namespace pumice::cpu
