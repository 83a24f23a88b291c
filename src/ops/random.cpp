#include <pumice/array_ops.h>

#include <numbers>

#include "core/arithmetic.h"
#include "ops/philox.h"
#include "ops/rules.h"

namespace pumice::ops {
namespace {

void check_random_bits(const Values& inputs, const Attributes& /*attributes*/, const Types& results) {
  check_operand_count("random_bits", inputs, 1, 1);
  check_type("random_bits", "the key", inputs[0], {DType::i32, {4}});
  PUMICE_ASSERT(results.size() == 1 && results[0].shape.size() == 2);
  check_results("random_bits", results, {{DType::i32, {results[0].shape[0], 4}}});
}

/// Row i is Philox of the counter (i, 0, key[2], key[3]) under (key[0], key[1]).
Values decompose_random_bits(const Values& inputs, const Attributes& /*attributes*/, const Types& results) {
  const Graph graph = inputs[0].graph();
  const Values key = split(inputs[0], {1, 1, 1, 1}, 0);
  const Value rows = unsqueeze(iota(graph, DType::i32, results[0].shape[0]), 1);
  Values words;
  for (const Value& word : philox({rows, full(graph, DType::i32, {}, 0), key[2], key[3]}, {key[0], key[1]})) {
    words.push_back(cast(word, DType::i32));
  }
  return {concat(words, 1)};
}

constexpr ir::OpDef random_bits_op{ir::Op::other, "random_bits", check_random_bits, decompose_random_bits};

/// A vector of `each` words for every element of `shape`.
Value random_words(const char* op, const Value& key, const Shape& shape, std::int64_t each = 1) {
  check_present(op, "the key", key);
  const std::int64_t given = key.type().elements(), count = element_count(shape) * each;
  PUMICE_CHECK(key.dtype() == DType::i32 && given >= 1 && given <= 4, "{}: the key must be one to four i32, but is {}",
               op, describe(key));
  check_option(op, "the number of random words", count, 0);
  const Value whole_key = pad(reshape(key, {given}), {0}, {4 - given});
  const std::int64_t rows = ceil_div(count, 4);
  return crop(reshape(emit(random_bits_op, {whole_key}, {}, {DType::i32, {rows, 4}}), {4 * rows}), 0, 0, count);
}

/// The high 24 bits, taken as unsigned, over 2^24.
Value unit_interval(const Value& words) {
  const Value fraction = as_f32(words - cast(cast(words, DType::u8), DType::i32)) * 0x1p-32;
  return select(less(words, 0), fraction + 1, fraction);
}

}  // namespace
}  // namespace pumice::ops

namespace pumice {

Value random_bits(const Value& key, const Shape& shape) {
  return reshape(ops::random_words("random_bits", key, shape), shape);
}

Value random_uniform(const Value& key, const Shape& shape) {
  return reshape(ops::unit_interval(ops::random_words("random_uniform", key, shape)), shape);
}

Value random_normal(const Value& key, const Shape& shape) {
  // Box and Muller's transform, from a word in each half.
  const Value uniform = ops::unit_interval(ops::random_words("random_normal", key, shape, 2));
  const std::vector<Value> halves = split(uniform, {uniform.dim(0) / 2, uniform.dim(0) / 2}, 0);
  return reshape(sqrt(-2 * log(1 - halves[0])) * cos(2 * std::numbers::pi * halves[1]), shape);
}

}  // namespace pumice
