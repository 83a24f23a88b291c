// The device draws the numbers, from a key that the host makes anew for each node and run.

#include <pumice/array_ops.h>

#include "onnx/ops/common.h"

namespace pumice::onnx {
namespace {

std::vector<Tensor> key_words(const std::vector<Tensor>& /*operands*/, const RandomKey& key) {
  std::vector<std::int32_t> words;
  for (const std::uint64_t word : {key.seed, key.seed >> 32, key.draw, key.draw >> 32}) {
    words.push_back(static_cast<std::int32_t>(word));
  }
  return {Tensor({4}, words)};
}

Value draw_normal(Call& call, const Value& key, const Shape& shape) {
  return random_normal(key, shape) * call.real("scale", 1) + call.real("mean", 0);
}

Value draw_uniform(Call& call, const Value& key, const Shape& shape) {
  const double low = call.real("low", 0);
  return random_uniform(key, shape) * (call.real("high", 1) - low) + low;
}

template <Value (*Draw)(Call&, const Value&, const Shape&)>
Values convert_random(Call& call) {
  call.ignore("seed");  // The session's seed applies.
  const bool is_like = call.op().ends_with("Like");
  const Shape shape = is_like ? call.typed_input(0).value.shape() : call.require<Integers>("shape");
  const ElementType usual = is_like ? call.typed_input(0).type : ElementType::float32;
  const ElementType type = require_element_type(call.integer("dtype", static_cast<int>(usual)), "the result");
  PUMICE_CHECK(is_float(holder_of(type)), "the result cannot be {}", storage_of(type).name);
  return call.returning({{cast(Draw(call, call.drawn_on_host(key_words), shape), holder_of(type)), type}});
}

}  // namespace

Converters random_converters() {
  return {{"RandomNormal", convert_random<draw_normal>},
          {"RandomNormalLike", convert_random<draw_normal>},
          {"RandomUniform", convert_random<draw_uniform>},
          {"RandomUniformLike", convert_random<draw_uniform>}};
}

}  // namespace pumice::onnx
