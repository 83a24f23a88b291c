#pragma once

// What attention's forward and backward passes share. Both keep scores as [keys, queries].

#include <limits>

#include "backends/cpu/operator.h"

namespace pumice::cpu {

/// The [length, width] matrix of one head.
class Head {
 public:
  Head(const Context& context, const plan::View& view, Index head)
      : simd_(context.simd),
        view_(view),
        start_(context.at(view) + (plan::offset_in(view.axes[0], head / view.size(1)) +
                                   plan::offset_in(view.axes[1], head % view.size(1)))) {}

  /// Rows `row` to `row + rows`, and likewise columns.
  struct Part {
    Index row, rows, column, columns;
  };

  void load(const Part& part, float* to, Index pitch) const {
    each_block(part, [&](Index done, const Block& block, Index rows) {
      load_block(simd_, block, rows, part.columns, to + done * pitch, pitch);
    });
  }
  /// The rows become columns, which are padded with zeros.
  void load_transposed(const Part& part, float* to, Index pitch) const {
    if (part.rows < pitch) std::fill_n(to, part.columns * pitch, 0.0F);
    each_block(part, [&](Index done, const Block& block, Index rows) {
      load_block(simd_, block.transposed(), part.columns, rows, to + done, pitch);
    });
  }
  void store(const Part& part, const float* from, Index pitch) const {
    each_block(part, [&](Index done, const Block& block, Index rows) {
      store_block(simd_, from + done * pitch, pitch, rows, part.columns, block);
    });
  }
  void store_transposed(const Part& part, const float* from, Index pitch) const {
    each_block(part, [&](Index done, const Block& block, Index rows) {
      store_block(simd_, from + done, pitch, part.columns, rows, block.transposed());
    });
  }

  /// Asks memory for the start of some rows, as far as there are any. The hardware follows on along long ones.
  void request(Index row, Index rows) const {
    const Index bytes = std::min<Index>(view_.size(3) * start_.element_bytes, 256);
    each_block({row, std::min(rows, view_.size(2) - row), 0, 0}, [&](Index /*done*/, const Block& block, Index count) {
      if (block.column == 1) simd_.request(block.start.data, block.row * start_.element_bytes, count, bytes);
    });
  }

 private:
  template <class Body>
  void each_block(const Part& part, Body body) const {
    for_each_run(view_.axes[2], part.row, part.rows, [&](Index done, Index offset, Index rows) {
      body(done, Block{start_ + offset, view_.stride(2), view_.stride(3)}.at(0, part.column), rows);
    });
  }

  const Simd& simd_;
  const plan::View& view_;
  Pointer start_;
};

/// Few queries and keys of great width, as when channels attend to channels across an image.
inline bool is_wide_attention(const plan::View& q, const plan::View& k, const plan::View& v) {
  const Index length = std::max(q.size(2), k.size(2));
  return length <= 128 && std::max(q.size(3), v.size(3)) >= std::max<Index>(4 * length, 256);
}

/// The causal mask, on the scores of `keys` keys from `key` and `queries` queries from `query`.
inline void hide_later_keys(float* scores, Index pitch, Index key, Index keys, Index query, Index queries) {
  for (Index r = 0; r < keys; ++r) {
    const Index earlier = std::clamp<Index>(key + r - query, 0, queries);
    std::fill_n(scores + r * pitch, earlier, -std::numeric_limits<float>::infinity());
  }
}

/// `memory` holds three rows of `columns`.
inline ColumnSoftmax start_softmax(float* memory, Index columns) {
  std::fill_n(memory, columns, std::numeric_limits<float>::lowest());
  std::fill_n(memory + columns, columns, 0.0F);
  return {memory, memory + columns, memory + 2 * columns};
}

}  // namespace pumice::cpu
