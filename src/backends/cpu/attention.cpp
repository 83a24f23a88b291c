// Attention in tiles. Scores are kept as [keys, queries], so that vectors run along the queries: the softmax then
// needs no sums across lanes, and only queries and results are transposed, never keys or values.

#include <cmath>

#include "backends/cpu/attention_head.h"
#include "backends/cpu/operators.h"

namespace pumice::cpu {
namespace {

/// What the tiled forms share.
class TiledAttention : public Operator {
 protected:
  explicit TiledAttention(const plan::Attention& kernel)
      : kernel_(kernel),
        heads_(kernel.q.size(0) * kernel.q.size(1)),
        queries_(kernel.q.size(2)),
        keys_(kernel.k.size(2)),
        width_(kernel.q.size(3)),
        value_width_(kernel.v.size(3)) {}

  Index key_count(const Context& context, Index head) const {
    const auto* lengths = context.at(kernel_.key_lengths).as<const std::int32_t>();
    return lengths ? std::clamp<Index>(lengths[head / kernel_.q.size(1)], 1, keys_) : keys_;
  }

  void mask(float* scores, Index pitch, Index key, Index keys, Index query, Index queries) const {
    if (kernel_.causal) hide_later_keys(scores, pitch, key, keys, query, queries);
  }

  /// Divides each column by its sum.
  static void normalize(const Simd& simd, float* x, Index pitch, Index rows, Index columns, float* sums) {
    for (Index c = 0; c < columns; ++c) sums[c] = 1 / sums[c];
    simd.scale_columns(x, pitch, rows, columns, sums);
  }

  static void scale(const Simd& simd, float* x, Index count, float factor) {
    simd.finish({.rows = 1, .columns = count, .sums = x, .scale = factor, .out = x});
  }

  const plan::Attention& kernel_;
  Index heads_, queries_, keys_, width_, value_width_;
};

/// Passes blocks of keys over panels of queries with a running softmax, so that only one tile of scores ever exists.
class StreamingAttention final : public TiledAttention {
 public:
  StreamingAttention(const plan::Attention& kernel, const Setup& setup)
      : TiledAttention(kernel), panel_(setup.simd.panel) {
    // Keys and values are copied once for each task, so tasks are as wide as the threads allow.
    const Index wanted = ceil_div(4 * Index{setup.pool.threads()}, heads_);
    task_queries_ = even_part(queries_, round_up(std::clamp<Index>(queries_ / wanted, 64, 320), panel_), panel_);
    q_ = scratch.reserve<float>(task_queries_ * width_);
    out_ = scratch.reserve<float>(task_queries_ * value_width_);
    softmax_ = scratch.reserve<float>(3 * task_queries_);
    k_ = scratch.reserve<float>(key_block * width_);
    v_ = scratch.reserve<float>(key_block * value_width_);
    scores_ = scratch.reserve<float>(key_block * panel_);
  }

  void run(const Context& context) const override {
    const Index parts = ceil_div(queries_, task_queries_);
    const Index work = ceil_div(task_queries_ * keys_ * (width_ + value_width_), 8);
    context.each_item(heads_ * parts, work, [&](Index item, std::byte* memory) {
      const Index first = item % parts * task_queries_;
      run_task(context, item / parts, first, std::min(task_queries_, queries_ - first), memory);
    });
  }

 private:
  /// Whole register tiles, and few enough that their scores, keys and values stay in the first-level cache.
  static constexpr Index key_block = 12 * tile_rows;

  void run_task(const Context& context, Index head, Index first, Index queries, std::byte* memory) const {
    const Simd& simd = context.simd;
    const Head q(context, kernel_.q, head), k(context, kernel_.k, head), v(context, kernel_.v, head),
        out(context, kernel_.out, head);
    const Index next = (head + 1) % heads_;
    const Head next_q(context, kernel_.q, next), next_k(context, kernel_.k, next), next_v(context, kernel_.v, next);
    const Index share = ceil_div(key_block, ceil_div(queries, panel_));
    for (Index c = 0; c < queries; c += panel_) {
      q.load_transposed({first + c, std::min(panel_, queries - c), 0, width_}, q_.in(memory) + c * width_, panel_);
    }
    scale(simd, q_.in(memory), round_up(queries, panel_) * width_, kernel_.scale);
    const ColumnSoftmax softmax = start_softmax(softmax_.in(memory), task_queries_);

    const Index seen = std::min(key_count(context, head), kernel_.causal ? first + queries : keys_);
    for (Index key = 0; key < seen; key += key_block) {
      const Index keys = std::min(key_block, seen - key);
      k.load({key, keys, 0, width_}, k_.in(memory), width_);
      v.load({key, keys, 0, value_width_}, v_.in(memory), value_width_);
      for (Index c = 0; c < queries; c += panel_) {
        const Tile tile = {key, keys, first + c, std::min(panel_, queries - c), c};
        if (kernel_.causal && key >= tile.query + tile.queries) continue;
        // A head's rows are short and far apart, which defeats the hardware's prefetcher. So each tile asks for a share
        // of what comes after this block of keys.
        const bool is_last = key + keys == seen;
        const Index ahead = (is_last ? 0 : key + keys) + c / panel_ * share;
        (is_last ? next_k : k).request(ahead, share);
        (is_last ? next_v : v).request(ahead, share);
        if (key == 0) out.request(tile.query, tile.queries);
        if (is_last && queries == queries_) next_q.request(tile.query, tile.queries);
        add_tile(simd, tile, {softmax.largest + c, softmax.sum + c, softmax.rescale + c}, memory);
      }
    }

    for (Index c = 0; c < queries; c += panel_) {
      const Index count = std::min(panel_, queries - c);
      float* results = out_.in(memory) + c * value_width_;
      normalize(simd, results, panel_, value_width_, count, softmax.sum + c);
      out.store_transposed({first + c, count, 0, value_width_}, results, panel_);
    }
  }

  struct Tile {
    Index key, keys, query, queries, column;
  };

  void add_tile(const Simd& simd, const Tile& tile, const ColumnSoftmax& softmax, std::byte* memory) const {
    float* scores = scores_.in(memory);
    float* results = out_.in(memory) + tile.column * value_width_;
    simd.multiply({.rows = tile.keys,
                   .columns = tile.queries,
                   .depth = width_,
                   .a = k_.in(memory),
                   .a_row = width_,
                   .b = q_.in(memory) + tile.column * width_,
                   .b_step = panel_,
                   .c = scores,
                   .c_row = panel_});
    mask(scores, panel_, tile.key, tile.keys, tile.query, tile.queries);
    simd.softmax_columns(scores, panel_, tile.keys, tile.queries, softmax);
    if (tile.key > 0) simd.scale_columns(results, panel_, value_width_, tile.queries, softmax.rescale);
    simd.multiply({.rows = value_width_,
                   .columns = tile.queries,
                   .depth = tile.keys,
                   .a = v_.in(memory),
                   .a_row = 1,
                   .a_step = value_width_,
                   .b = scores,
                   .b_step = panel_,
                   .c = results,
                   .c_row = panel_,
                   .accumulate = tile.key > 0});
  }

  Index panel_, task_queries_ = 0;
  Slot<float> q_, out_, softmax_, k_, v_, scores_;
};

/// For `is_wide_attention`. The width is cut into fixed spans, whose scores are added in order.
class WideAttention final : public TiledAttention {
 public:
  explicit WideAttention(const plan::Attention& kernel)
      : TiledAttention(kernel),
        pitch_(round_up(queries_, max_lanes)),
        key_pitch_(round_up(keys_, max_lanes)),
        spans_(ceil_div(width_, span)),
        scores_(shared.reserve<float>(heads_ * spans_ * keys_ * pitch_)),
        by_query_(scratch.reserve<float>(slice * pitch_)),
        by_key_(scratch.reserve<float>(slice * key_pitch_)) {}

  void run(const Context& context) const override {
    each_slice(context, width_, [&](Index head, Index column, Index columns, std::byte* memory) {
      add_scores(context, head, column, columns, memory);
    });
    context.each_item(heads_, spans_ * keys_ * pitch_,
                      [&](Index head, std::byte* memory) { weigh(context, head, memory); });
    each_slice(context, value_width_, [&](Index head, Index column, Index columns, std::byte* memory) {
      mix_values(context, head, column, columns, memory);
    });
  }

 private:
  static constexpr Index span = 288, slice = 48, head_group = 8;

  /// Neighbouring heads tend to lie side by side, so a task takes several, a slice of the width at a time.
  template <class Body>
  void each_slice(const Context& context, Index width, const Body& body) const {
    const Index groups = ceil_div(heads_, head_group);
    context.each(groups * ceil_div(width, span), [&](Index task, std::byte* memory) {
      const Index first_head = task % groups * head_group, begin = task / groups * span;
      for (Index column = begin; column < std::min(width, begin + span); column += slice) {
        for (Index head = first_head; head < std::min(heads_, first_head + head_group); ++head) {
          body(head, column, std::min(slice, width - column), memory);
        }
      }
    });
  }

  float* scores_of(const Context& context, Index head, Index column = 0) const {
    return scores_.in(context.shared) + (head * spans_ + column / span) * keys_ * pitch_;
  }

  void add_scores(const Context& context, Index head, Index column, Index columns, std::byte* memory) const {
    const Index keys = key_count(context, head);
    Head(context, kernel_.q, head).load_transposed({0, queries_, column, columns}, by_query_.in(memory), pitch_);
    Head(context, kernel_.k, head).load_transposed({0, keys, column, columns}, by_key_.in(memory), key_pitch_);
    context.simd.multiply({.rows = keys,
                           .columns = queries_,
                           .depth = columns,
                           .a = by_key_.in(memory),
                           .a_row = 1,
                           .a_step = key_pitch_,
                           .b = by_query_.in(memory),
                           .b_step = pitch_,
                           .b_panel = context.simd.panel,
                           .c = scores_of(context, head, column),
                           .c_row = pitch_,
                           .accumulate = column % span != 0});
  }

  /// Leaves a head's weights in place of its first span's scores.
  void weigh(const Context& context, Index head, std::byte* memory) const {
    const Simd& simd = context.simd;
    const Index keys = key_count(context, head);
    float* scores = scores_of(context, head);
    for (Index column = span; column < width_; column += span) {
      simd.binary(ir::Op::add, scores, scores_of(context, head, column), scores, keys * pitch_);
    }
    scale(simd, scores, keys * pitch_, kernel_.scale);
    mask(scores, pitch_, 0, keys, 0, queries_);
    const ColumnSoftmax softmax = start_softmax(by_query_.in(memory), pitch_);
    simd.softmax_columns(scores, pitch_, keys, queries_, softmax);
    normalize(simd, scores, pitch_, keys, queries_, softmax.sum);
  }

  void mix_values(const Context& context, Index head, Index column, Index columns, std::byte* memory) const {
    const Index keys = key_count(context, head);
    Head(context, kernel_.v, head).load_transposed({0, keys, column, columns}, by_key_.in(memory), key_pitch_);
    context.simd.multiply({.rows = columns,
                           .columns = queries_,
                           .depth = keys,
                           .a = by_key_.in(memory),
                           .a_row = key_pitch_,
                           .b = scores_of(context, head),
                           .b_step = pitch_,
                           .b_panel = context.simd.panel,
                           .c = by_query_.in(memory),
                           .c_row = pitch_});
    Head(context, kernel_.out, head).store_transposed({0, queries_, column, columns}, by_query_.in(memory), pitch_);
  }

  Index pitch_, key_pitch_, spans_;
  Slot<float> scores_, by_query_, by_key_;
};

}  // namespace

OperatorPtr make_operator(const plan::Attention& kernel, const Setup& setup) {
  if (OperatorPtr step = make_few_query_attention(kernel)) return step;
  if (is_wide_attention(kernel.q, kernel.k, kernel.v)) return std::make_unique<WideAttention>(kernel);
  return std::make_unique<StreamingAttention>(kernel, setup);
}

}  // namespace pumice::cpu
