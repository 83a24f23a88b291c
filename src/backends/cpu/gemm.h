#pragma once

#include "backends/cpu/epilogue.h"
#include "backends/cpu/panels.h"

namespace pumice::cpu {

/// Part of one matrix of a batch.
struct Region {
  Index batch, row, rows, column, columns;
};

/// Cuts the results of a batch of products into tasks.
class Tiling {
 public:
  /// `column_bytes` is what one column of b takes up in the cache while a task runs.
  Tiling(Index batches, Index rows, Index columns, Index column_bytes, const Setup& setup);

  Index tasks() const { return batches_ * row_blocks_ * column_blocks_; }
  Region task(Index index) const;
  /// The largest size of a task. The width is a number of whole panels.
  Index height() const { return height_; }
  Index width() const { return width_; }

 private:
  Index batches_, rows_, columns_, height_, width_, row_blocks_, column_blocks_;
};

/// The cache-blocked product of rows that a subclass supplies with a packed matrix.
///
/// A task widens a block of b that fills half the second-level cache, and passes strips of a few rows across it.
/// A strip stays in the first-level cache, so a needs no packing. Each strip's sums go through the epilogue at once.
/// With few rows, or where converting is free, nothing is widened: the register tile reads the f16 weights itself.
class Gemm : public Operator {
 public:
  void run(const Context& context) const final;

 protected:
  Gemm(Index rows, const plan::View& b, const Matrices& matrices, const plan::Epilogue& epilogue, const Setup& setup);

  struct Strip {
    const float* data;
    Index pitch;
  };
  /// A region of a, whose columns are depths. `stage` has room for it.
  virtual Strip read(const Context& context, const Region& region, float* stage) const = 0;
  /// The part of a region of a outside which it is all zeros.
  virtual Region trim(const Region& region) const { return region; }
  /// Where the first rows of a region of the result go, and how many of them are evenly spaced there.
  virtual std::pair<Destination, Index> destination(const Context& context, const Region& region) const = 0;

 private:
  void run_task(const Context& context, const Region& task, std::byte* memory) const;
  void finish_strip(const Context& context, Region strip, Product& product) const;

  const plan::Epilogue& epilogue_;
  Panels b_;
  Index depth_, depth_block_;
  Tiling tiling_;
  Index strip_rows_;
  bool widens_;
  Slot<float> stage_, widened_, sums_;
};

}  // namespace pumice::cpu
