// The gradients of attention. The probabilities p are computed again, as [keys, queries] like the forward pass's:
//   dv = p dy,   ds = scale p (v dy' - sum(p v dy')),   dk = ds q,   dq = ds' k.
// A head is one task, so its sums have one order.

#include "backends/cpu/attention_head.h"
#include "backends/cpu/operators.h"

namespace pumice::cpu {
namespace {

/// A dense matrix in working memory, or its transpose.
struct Strided {
  float* data;
  Index row, step = 1;
  Strided transposed() const { return {data, step, row}; }
};

/// What the two forms share.
class AttentionGradients : public Operator {
 public:
  void run(const Context& context) const final {
    const Index heads = kernel_.q.size(0) * kernel_.q.size(1);
    context.each_item(
        heads, ceil_div(queries_ * keys_ * (width_ + value_width_), 4), [&](Index head, std::byte* memory) {
          const auto* lengths = context.at(kernel_.key_lengths).as<const std::int32_t>();
          const Index seen = lengths ? std::clamp<Index>(lengths[head / kernel_.q.size(1)], 1, keys_) : keys_;
          const auto of = [&](const plan::View& view) { return Head(context, view, head); };
          run_head(context.simd,
                   {of(kernel_.q), of(kernel_.k), of(kernel_.v), of(kernel_.dy), of(kernel_.dq), of(kernel_.dk),
                    of(kernel_.dv), seen},
                   memory);
        });
  }

 protected:
  explicit AttentionGradients(const plan::AttentionBackward& kernel)
      : kernel_(kernel),
        queries_(kernel.q.size(2)),
        keys_(kernel.k.size(2)),
        width_(kernel.q.size(3)),
        value_width_(kernel.v.size(3)) {}

  struct Heads {
    Head q, k, v, dy, dq, dk, dv;
    Index seen;  ///< Later keys are never read, and their gradients are zeros.
  };

  virtual void run_head(const Simd& simd, const Heads& head, std::byte* memory) const = 0;

  /// c [rows, columns] = a [rows, depth] b, where the rows of b and c are whole vectors.
  static void product(const Simd& simd, Strided c, Strided a, Strided b, std::array<Index, 3> rows_depth_columns,
                      bool accumulate = false) {
    const auto [rows, depth, columns] = rows_depth_columns;
    simd.multiply({.rows = rows,
                   .columns = columns,
                   .depth = depth,
                   .a = a.data,
                   .a_row = a.row,
                   .a_step = a.step,
                   .b = b.data,
                   .b_step = b.row,
                   .b_panel = simd.panel,
                   .c = c.data,
                   .c_row = c.row,
                   .accumulate = accumulate});
  }

  /// Turns k q' into p, and v dy' into ds, for `queries` queries from `first`. `columns` holds three rows.
  void differentiate(const Simd& simd, Strided p, Strided ds, Index keys, Index first, Index queries,
                     float* columns) const {
    simd.finish({.rows = keys,
                 .columns = round_up(queries, simd.lanes),
                 .sums = p.data,
                 .sums_row = p.row,
                 .scale = kernel_.scale,
                 .out = p.data,
                 .out_row = p.row});
    if (kernel_.causal) hide_later_keys(p.data, p.row, 0, keys, first, queries);
    const ColumnSoftmax softmax = start_softmax(columns, p.row);
    simd.softmax_columns(p.data, p.row, keys, queries, softmax);
    simd.softmax_columns_backward(p.data, ds.data, p.row, keys, queries, softmax.sum, kernel_.scale);
  }

  const plan::AttentionBackward& kernel_;
  Index queries_, keys_, width_, value_width_;
};

/// Holds a head's keys, values and their gradients, and passes panels of queries over them.
class LongAttentionGradients final : public AttentionGradients {
 public:
  LongAttentionGradients(const plan::AttentionBackward& kernel, const Simd& simd)
      : AttentionGradients(kernel),
        panel_(simd.panel),
        key_pitch_(round_up(width_, simd.lanes)),
        value_pitch_(round_up(value_width_, simd.lanes)),
        k_(scratch.reserve<float>(2 * keys_ * key_pitch_)),
        v_(scratch.reserve<float>(2 * keys_ * value_pitch_)),
        p_(scratch.reserve<float>((2 * keys_ + 3) * panel_)),
        panels_(scratch.reserve<float>(2 * std::max(key_pitch_, value_pitch_) * panel_)) {}

 private:
  void run_head(const Simd& simd, const Heads& head, std::byte* memory) const override {
    const Strided k = {k_.in(memory), key_pitch_}, dk = {k.data + keys_ * k.row, k.row};
    const Strided v = {v_.in(memory), value_pitch_}, dv = {v.data + keys_ * v.row, v.row};
    const Strided p = {p_.in(memory), panel_}, ds = {p.data + keys_ * panel_, panel_};
    const Index panel_size = std::max(key_pitch_, value_pitch_) * panel_;
    const Strided across = {panels_.in(memory), panel_};
    const Strided q = {across.data + panel_size, key_pitch_}, dy = {q.data, value_pitch_};
    head.k.load({0, head.seen, 0, width_}, k.data, k.row);
    head.v.load({0, head.seen, 0, value_width_}, v.data, v.row);
    std::fill_n(dk.data, keys_ * dk.row, 0.0F);
    std::fill_n(dv.data, keys_ * dv.row, 0.0F);
    std::fill_n(q.data, panel_size, 0.0F);

    for (Index first = 0; first < queries_; first += panel_) {
      const Index queries = std::min(panel_, queries_ - first);
      const Index keys = kernel_.causal ? std::min(head.seen, first + queries) : head.seen;
      const Head::Part q_part = {first, queries, 0, width_}, dy_part = {first, queries, 0, value_width_};
      head.q.load_transposed(q_part, across.data, panel_);
      product(simd, p, k, across, {keys, width_, queries});
      head.dy.load_transposed(dy_part, across.data, panel_);
      product(simd, ds, v, across, {keys, value_width_, queries});
      differentiate(simd, p, ds, keys, first, queries, ds.data + keys_ * panel_);

      head.dy.load(dy_part, dy.data, dy.row);
      product(simd, dv, p, dy, {keys, queries, value_width_}, true);
      head.q.load(q_part, q.data, q.row);
      product(simd, dk, ds, q, {keys, queries, width_}, true);
      product(simd, across, k.transposed(), ds, {width_, keys, queries});
      head.dq.store_transposed(q_part, across.data, panel_);
    }
    head.dk.store({0, keys_, 0, width_}, dk.data, dk.row);
    head.dv.store({0, keys_, 0, value_width_}, dv.data, dv.row);
  }

  Index panel_, key_pitch_, value_pitch_;
  Slot<float> k_, v_, p_, panels_;
};

/// For `is_wide_attention`. Holds all the scores, and takes the width a slice at a time.
class WideAttentionGradients final : public AttentionGradients {
 public:
  explicit WideAttentionGradients(const plan::AttentionBackward& kernel)
      : AttentionGradients(kernel),
        pitch_(round_up(std::max(queries_, keys_), max_lanes)),
        scores_(scratch.reserve<float>(3 * pitch_ * pitch_)),
        slices_(scratch.reserve<float>(2 * slice * pitch_)) {}

 private:
  static constexpr Index slice = 96;

  void run_head(const Simd& simd, const Heads& head, std::byte* memory) const override {
    const Strided p = {scores_.in(memory), pitch_}, ds = {p.data + pitch_ * pitch_, pitch_};
    const Strided turned = {ds.data + pitch_ * pitch_, pitch_};
    const Strided left = {slices_.in(memory), pitch_}, right = {left.data + slice * pitch_, pitch_};

    const auto score = [&](Strided scores, const Head& by_key, const Head& by_query, Index width) {
      for (Index column = 0; column < width; column += slice) {
        const Index columns = std::min(slice, width - column);
        by_key.load_transposed({0, head.seen, column, columns}, left.data, pitch_);
        by_query.load_transposed({0, queries_, column, columns}, right.data, pitch_);
        product(simd, scores, left.transposed(), right, {head.seen, columns, queries_}, column > 0);
      }
    };
    score(p, head.k, head.q, width_);
    score(ds, head.v, head.dy, value_width_);
    differentiate(simd, p, ds, head.seen, 0, queries_, left.data);

    // out [rows, width] = weights' x [depth, width]
    const auto mix = [&](const Head& out, Index rows, Strided weights, const Head& x, Index depth, Index width) {
      for (Index column = 0; column < width; column += slice) {
        const Index columns = std::min(slice, width - column);
        x.load_transposed({0, depth, column, columns}, left.data, pitch_);
        product(simd, right, left, weights, {columns, depth, rows});
        out.store_transposed({0, rows, column, columns}, right.data, pitch_);
      }
    };
    mix(head.dq, queries_, ds, head.k, head.seen, width_);
    std::fill_n(turned.data, pitch_ * pitch_, 0.0F);
    simd.transpose(ds.data, pitch_, head.seen, queries_, turned.data, pitch_);
    mix(head.dk, keys_, turned, head.q, queries_, width_);
    simd.transpose(p.data, pitch_, head.seen, queries_, turned.data, pitch_);
    mix(head.dv, keys_, turned, head.dy, queries_, value_width_);
  }

  Index pitch_;
  Slot<float> scores_, slices_;
};

}  // namespace

OperatorPtr make_operator(const plan::AttentionBackward& kernel, const Setup& setup) {
  if (is_wide_attention(kernel.q, kernel.k, kernel.v)) return std::make_unique<WideAttentionGradients>(kernel);
  return std::make_unique<LongAttentionGradients>(kernel, setup.simd);
}

}  // namespace pumice::cpu
