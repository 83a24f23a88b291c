#include <algorithm>
#include <cmath>

#include "ops/decoding.h"
#include "ops/known_values.h"

namespace pumice::test {
namespace {

/// Two searches of two beams, at different positions. Unwritten slots hold NaN.
struct CacheStep {
  static constexpr std::int64_t rows = 4, heads = 2, capacity = 70, width = 12;
  static constexpr double scale = 0.7;

  explicit CacheStep(DType dtype) {
    std::uint32_t seed = 0;
    const auto random = [&](const Shape& shape) { return random_tensor({dtype, shape}, ++seed).to_vector<float>(); };
    for (auto* vectors : {&q, &k, &v}) *vectors = random({rows, heads, width});
    for (auto* cache : {&keys, &values}) *cache = random({rows, heads, capacity, width});
    for (std::int64_t slot = 0; slot < rows * heads * capacity; ++slot) {
      if (slot % capacity < position[slot / (heads * capacity)]) continue;
      for (auto* cache : {&keys, &values}) std::fill_n(cache->begin() + slot * width, width, NAN);
    }
    ancestors = random_tensor({DType::i32, {rows, capacity}}, ++seed, 0, 1).to_vector<std::int32_t>();
    for (std::int64_t i = 2 * capacity; i < rows * capacity; ++i) ancestors[i] += 2;
  }

  static std::int64_t slot_of(std::int64_t row, std::int64_t head, std::int64_t t) {
    return ((row * heads + head) * capacity + t) * width;
  }

  /// Updates the caches, and returns the output.
  std::vector<float> run_by_hand() {
    std::vector<float> out(q.size());
    for (std::int64_t i = 0; i < rows * heads; ++i) {
      const std::int64_t row = i / heads, head = i % heads, p = position[row];
      std::copy_n(&k[i * width], width, &keys[slot_of(row, head, p)]);
      std::copy_n(&v[i * width], width, &values[slot_of(row, head, p)]);
      std::vector<double> mixed(width);
      double total = 0;
      for (std::int64_t t = 0; t <= p; ++t) {
        const std::int64_t slot = slot_of(t == p ? row : ancestors[row * capacity + t], head, t);
        double score = 0;
        for (std::int64_t d = 0; d < width; ++d) score += scale * q[i * width + d] * keys[slot + d];
        total += std::exp(score);
        for (std::int64_t d = 0; d < width; ++d) mixed[d] += std::exp(score) * values[slot + d];
      }
      for (std::int64_t d = 0; d < width; ++d) out[i * width + d] = static_cast<float>(mixed[d] / total);
    }
    return out;
  }

  std::vector<float> q, k, v, keys, values;
  std::vector<std::int32_t> position{67, 67, 1, 1}, ancestors;
};

class CachedAttentionOp : public DeviceTest {};
PUMICE_TEST_ON_EVERY_DEVICE(CachedAttentionOp);

TEST_P(CachedAttentionOp, FollowsAncestorsAndIgnoresUnwrittenSlots) {
  const Shape vectors{CacheStep::rows, CacheStep::heads, CacheStep::width};
  const Shape cache{CacheStep::rows, CacheStep::heads, CacheStep::capacity, CacheStep::width};
  for (const DType dtype : f32_and_f16) {
    CacheStep step(dtype);
    CaseGraph c(dtype);
    const auto input = [&](const Shape& shape, const std::vector<float>& x) {
      return c.input(Tensor(shape, x).to(dtype));
    };
    const auto result = ops::cached_attention(input(vectors, step.q), input(vectors, step.k), input(vectors, step.v),
                                              input(cache, step.keys), input(cache, step.values),
                                              c.input(Tensor({cache[0]}, step.position)),
                                              c.input(Tensor({cache[0], cache[2]}, step.ancestors)), CacheStep::scale);
    c.graph().output("out", result.out);
    c.graph().output("keys", result.keys);
    c.graph().output("values", result.values);
    const Tensor expected(vectors, step.run_by_hand());

    for (const bool decomposed : {false, true}) {
      SCOPED_TRACE(to_string(dtype) + (decomposed ? ", decomposed" : ", fused"));
      const NamedTensors actual =
          run_guarded(compile(c.graph(), device(), {.force_decomposition = decomposed}), c.feeds());
      EXPECT_TRUE(is_close(actual.at("out"), expected, tolerance_for(dtype)));
      EXPECT_TRUE(is_close(actual.at("keys"), Tensor(cache, step.keys), 0));
      EXPECT_TRUE(is_close(actual.at("values"), Tensor(cache, step.values), 0));
    }
  }
}

}  // namespace
}  // namespace pumice::test
