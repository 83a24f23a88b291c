// Attention for the few queries of a decode step. Keys and values are read where they lie, once for all the queries.

#include "backends/cpu/operators.h"

namespace pumice::cpu {
namespace {

/// Keys taken at a time, so that every query after the first finds them in the cache.
constexpr Index decode_keys = 32;

Rows some_rows(Rows rows, Index first, Index end) {
  rows.offsets += first;
  rows.count = std::clamp<Index>(end - first, 0, decode_keys);
  return rows;
}

/// The attention of one head.
class FewQueries {
 public:
  FewQueries(Index queries, Index keys, Index width, Index value_width, float scale, MemoryLayout& scratch)
      : queries_(queries),
        scale_(scale),
        q_(scratch.reserve<float>(queries * width)),
        weights_(scratch.reserve<float>(queries * keys)),
        out_(scratch.reserve<float>(queries * value_width)) {}

  /// The caller puts [queries, width] here.
  float* queries(std::byte* memory) const { return q_.in(memory); }

  /// Returns [queries, value width].
  const float* attend(const Simd& simd, const Rows& keys, const Rows& values, bool causal, std::byte* memory) const {
    const auto seen = [&](Index query) { return causal ? std::min(keys.count, query + 1) : keys.count; };
    const auto weights = [&](Index query) { return weights_.in(memory) + query * keys.count; };
    float* out = out_.in(memory);
    for (Index key = 0; key < keys.count; key += decode_keys) {
      for (Index query = 0; query < queries_; ++query) {
        simd.dot_rows(some_rows(keys, key, seen(query)), q_.in(memory) + query * keys.width, weights(query) + key);
      }
    }
    for (Index query = 0; query < queries_; ++query) {
      float* row = weights(query);
      simd.finish({.rows = 1, .columns = seen(query), .sums = row, .scale = scale_, .out = row});
      softmax_row(simd, row, row, seen(query));
    }
    std::fill_n(out, queries_ * values.width, 0.0F);
    for (Index key = 0; key < keys.count; key += decode_keys) {
      for (Index query = 0; query < queries_; ++query) {
        simd.mix_rows(some_rows(values, key, seen(query)), weights(query) + key, out + query * values.width);
      }
    }
    return out;
  }

 private:
  Index queries_;
  float scale_;
  Slot<float> q_, weights_, out_;
};

std::vector<Index> row_offsets(const plan::Axis& axis) {
  std::vector<Index> offsets(plan::size_of(axis));
  for (Index i = 0; i < std::ssize(offsets); ++i) offsets[i] = plan::offset_in(axis, i);
  return offsets;
}

class FewQueryAttentionOperator final : public Operator {
 public:
  explicit FewQueryAttentionOperator(const plan::Attention& kernel)
      : kernel_(kernel),
        key_offsets_(row_offsets(kernel.k.axes[2])),
        value_offsets_(row_offsets(kernel.v.axes[2])),
        head_(kernel.q.size(2), kernel.k.size(2), kernel.q.size(3), kernel.v.size(3), kernel.scale, scratch) {}

  void run(const Context& context) const override {
    const Index heads = kernel_.q.size(1), queries = kernel_.q.size(2), keys = kernel_.k.size(2);
    const Index width = kernel_.q.size(3), value_width = kernel_.v.size(3);
    const auto* lengths = context.at(kernel_.key_lengths).as<const std::int32_t>();
    context.each_item(kernel_.q.size(0) * heads, keys * (width + value_width), [&](Index item, std::byte* memory) {
      const auto start = [&](const plan::View& view, Index row = 0) {
        return context.at(view) + (plan::offset_in(view.axes[0], item / heads) +
                                   plan::offset_in(view.axes[1], item % heads) + plan::offset_in(view.axes[2], row));
      };
      for (Index query = 0; query < queries; ++query) {
        load_block(context.simd, {start(kernel_.q, query), 0, kernel_.q.stride(3)}, 1, width,
                   head_.queries(memory) + query * width, width);
      }
      const Index count = lengths ? std::clamp<Index>(lengths[item / heads], 1, keys) : keys;
      const float* out = head_.attend(
          context.simd, {start(kernel_.k).data, kernel_.k.dtype, key_offsets_.data(), count, width},
          {start(kernel_.v).data, kernel_.v.dtype, value_offsets_.data(), count, value_width}, kernel_.causal, memory);
      for (Index query = 0; query < queries; ++query) {
        store_block(context.simd, out + query * value_width, value_width, 1, value_width,
                    {start(kernel_.out, query), 0, kernel_.out.stride(3)});
      }
    });
  }

 private:
  const plan::Attention& kernel_;
  std::vector<Index> key_offsets_, value_offsets_;
  FewQueries head_;
};

class CachedAttentionOperator final : public Operator {
 public:
  explicit CachedAttentionOperator(const plan::CachedAttention& kernel)
      : kernel_(kernel),
        rows_(kernel.keys.size(0)),
        heads_(kernel.keys.size(1)),
        capacity_(kernel.keys.size(2)),
        width_(kernel.keys.size(3)),
        offsets_(scratch.reserve<Index>(capacity_)),
        head_(1, capacity_, width_, width_, kernel.scale, scratch) {}

  // A row reads only earlier slots of other rows, so storing and attending need no barrier between them.
  void run(const Context& context) const override {
    const auto* positions = context.at(kernel_.position).as<const std::int32_t>();
    const auto position = [&](Index row) { return std::clamp<Index>(positions[row], 0, capacity_ - 1); };
    context.each_item(rows_ * heads_, 2 * (position(0) + 8) * width_, [&](Index item, std::byte* memory) {
      const Index row = item % rows_;
      run_head(context, row, item / rows_, position(row), memory);
    });
  }

 private:
  void run_head(const Context& context, Index row, Index head, Index position, std::byte* memory) const {
    const Simd& simd = context.simd;
    const auto* ancestors = context.at(kernel_.ancestors).as<const std::int32_t>() + row * capacity_;
    Index* offsets = offsets_.in(memory);
    for (Index t = 0; t <= position; ++t) {
      const Index owner = t == position ? row : std::clamp<Index>(ancestors[t], 0, rows_ - 1);
      offsets[t] = ((owner * heads_ + head) * capacity_ + t) * width_;
    }
    float* stage = head_.queries(memory);
    const auto fetch = [&](const plan::View& view) {
      simd.widen((context.at(view) + (row * view.stride(0) + head * view.stride(1))).data, view.dtype, stage, width_);
    };
    const auto append = [&](const plan::View& view, const plan::View& cache) {
      fetch(view);
      simd.narrow(stage, (context.at(cache) + offsets[position]).data, cache.dtype, width_);
      return Rows{context.at(cache).data, cache.dtype, offsets, position + 1, width_};
    };
    const Rows keys = append(kernel_.k, kernel_.keys), values = append(kernel_.v, kernel_.values);
    fetch(kernel_.q);
    simd.narrow(head_.attend(simd, keys, values, false, memory),
                (context.at(kernel_.out) + (row * heads_ + head) * width_).data, kernel_.out.dtype, width_);
  }

  const plan::CachedAttention& kernel_;
  Index rows_, heads_, capacity_, width_;
  Slot<Index> offsets_;
  FewQueries head_;
};

}  // namespace

OperatorPtr make_few_query_attention(const plan::Attention& kernel) {
  constexpr Index most_queries = 8;
  if (kernel.q.size(2) > most_queries || !kernel.k.is_unit(3) || !kernel.v.is_unit(3)) return {};
  return std::make_unique<FewQueryAttentionOperator>(kernel);
}

OperatorPtr make_operator(const plan::CachedAttention& kernel, const Setup& /*setup*/) {
  return std::make_unique<CachedAttentionOperator>(kernel);
}

}  // namespace pumice::cpu
