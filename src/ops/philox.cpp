#include "ops/philox.h"

#include "core/philox.h"
#include "ops/rules.h"

namespace pumice::ops {
namespace {

constexpr std::int64_t word_range = std::int64_t{1} << 32;

Value low_word(const Value& x) { return remainder(remainder(x, word_range) + word_range, word_range); }

/// The high and low words. The product may wrap, which leaves its 64 bits as they are.
std::array<Value, 2> wide_product(const Value& x, std::uint32_t factor) {
  const Value product = x * factor, low = low_word(product);
  return {low_word((product - low) / word_range), low};
}

/// No primitive works on bits, so this looks up each pair of bytes in a table.
class ExclusiveOr {
 public:
  explicit ExclusiveOr(Graph graph) : places_(graph.constant(Tensor({4}, Integers{1, 1 << 8, 1 << 16, 1 << 24}))) {
    std::vector<std::uint8_t> table(1 << 16);
    for (std::size_t pair = 0; pair < table.size(); ++pair) table[pair] = static_cast<std::uint8_t>(pair ^ (pair >> 8));
    table_ = graph.constant(Tensor({1 << 16}, table));
  }

  Value operator()(const Value& a, const Value& b, const Value& c) const {
    return sum(of_bytes(of_bytes(bytes(a), bytes(b)), bytes(c)) * places_, -1);
  }

 private:
  Value bytes(const Value& x) const { return remainder(unsqueeze(x, x.rank()) / places_, 256); }
  Value of_bytes(const Value& a, const Value& b) const { return cast(gather(table_, a * 256 + b), DType::i64); }

  Value places_, table_;
};

}  // namespace

std::array<Value, 4> philox(std::array<Value, 4> counter, std::array<Value, 2> key) {
  const ExclusiveOr exclusive_or(key[0].graph());
  for (Value& word : counter) word = low_word(cast(word, DType::i64));
  for (Value& word : key) word = low_word(cast(word, DType::i64));
  for (int round = 0; round < philox_rounds; ++round) {
    const auto [first_high, first_low] = wide_product(counter[0], philox_multipliers[0]);
    const auto [second_high, second_low] = wide_product(counter[2], philox_multipliers[1]);
    counter = {exclusive_or(second_high, counter[1], key[0]), second_low, exclusive_or(first_high, counter[3], key[1]),
               first_low};
    // Only the low four bytes of a key are read, so it need not wrap.
    key = {key[0] + philox_key_steps[0], key[1] + philox_key_steps[1]};
  }
  return counter;
}

}  // namespace pumice::ops
