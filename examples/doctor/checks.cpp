// One case for each kind of kernel, at sizes that cross its tiles.

#include <algorithm>
#include <functional>
#include <map>

#include <pumice/generate.h>

#include "doctor/operands.h"
#include "doctor/report.h"

namespace pumice::doctor {
namespace {

using Answer = std::vector<float>;

struct Case {
  const char* name;
  std::function<Answer(const Device&, Precision)> run;
  std::vector<Precision> precisions = {Precision::f32, Precision::f16};
};

auto one_output(Value (*build)(Operands&)) {
  return [build](const Device& device, Precision precision) {
    Operands make;
    make.graph.output("y", build(make));
    return Session(compile(make.graph, device, {.precision = precision})).run(make.inputs).at("y").to_vector<float>();
  };
}

Value wide_product(Operands& make) {
  const Value x = make.input({200, 256}), weight = make.weight({264, 256}), bias = make.weight({264});
  return gelu(linear(x, weight, bias));
}

Value ragged_products(Operands& make) {
  const Value a = make.input({3, 37, 53}), b = make.input({3, 53, 29});
  return matmul(a, b);
}

Value decode_layer(Operands& make) {
  const Value x = make.input({3, 256}), up = make.weight({512, 256}), down = make.weight({256, 512});
  return x + linear(relu(linear(layer_norm(x), up)), down);
}

Value attend(Operands& make, std::int64_t queries, std::int64_t keys, std::int64_t depth, bool causal = false) {
  const Value q = make.input({1, 2, queries, depth}, 2), k = make.input({1, 2, keys, depth}, 2);
  return attention(q, k, make.input({1, 2, keys, depth}), {.causal = causal});
}

Value convolve(Operands& make, std::int64_t channels, std::int64_t filters, std::int64_t groups) {
  const Value x = make.input({1, channels, 14, 14}), weight = make.weight({filters, channels / groups, 3, 3});
  return conv2d(x, weight, make.weight({filters}), {.padding = 1, .groups = groups});
}

Value arithmetic(Operands& make) {
  const Value x = make.input({37, 101}, 3), y = make.input({101});
  return select(less(x, y), exp(x), sqrt(abs(x))) + tanh(x) * sigmoid(y);
}

Value reductions(Operands& make) {
  const Value x = make.input({70, 3000});
  return concat({sum(x, 1), max(x, 0), cast(argmax(x, 1), DType::f32) / 100}, 0);
}

Value movement(Operands& make) {
  const Value order = make.graph.constant(Tensor({4}, std::vector<std::int32_t>{5, 0, 66, 17}));
  const Value x = transpose(make.input({45, 70}), 0, 1);
  return concat({x, gather(x, order)}, 0);
}

Value loss(Operands& make) {
  const Value classes = make.graph.constant(Tensor({3}, std::vector<std::int32_t>{7, 2999, 0}));
  return softmax_cross_entropy(make.input({3, 3000}, 8), classes);
}

/// The log-probabilities of the best of 3 beams, from a decoder of one cached attention.
Answer beam_search(const Device& device, Precision precision) {
  Operands make;
  const SearchConfig search{.beams = 3, .no_repeat = 2, .min_length = 12};
  generate::build_step(make.graph, {.capacity = 12, .search = search}, [&](const generate::Step& step) {
    const Value x = gather(make.weight({500, 128}), step.tokens) * 8;
    const nn::Scope layer(make.graph, weights_from({}));
    return linear(x + nn::cached_attention(layer, x, x, x, 2, step.cache), make.weight({500, 128}));
  });
  return generate::Generator(compile(make.graph, device, {.precision = precision})).run({.search = search}).logprobs;
}

std::vector<Case> all_cases() {
  return {
      {"linear layer", one_output(wide_product)},
      {"ragged products", one_output(ragged_products)},
      {"decoder layer", one_output(decode_layer), {Precision::f32, Precision::f16, Precision::int8}},
      {"attention", one_output([](Operands& make) { return attend(make, 100, 150, 64); })},
      {"causal attention", one_output([](Operands& make) { return attend(make, 70, 70, 32, true); })},
      {"attention of one query", one_output([](Operands& make) { return attend(make, 1, 300, 64); })},
      {"deep attention", one_output([](Operands& make) { return attend(make, 32, 32, 576); })},
      {"wide convolution", one_output([](Operands& make) { return convolve(make, 16, 48, 1); })},
      {"narrow convolution", one_output([](Operands& make) { return convolve(make, 3, 6, 1); })},
      {"depthwise convolution", one_output([](Operands& make) { return convolve(make, 32, 32, 32); })},
      {"layer norm", one_output([](Operands& make) {
         return layer_norm(make.input({9, 770}));
       })},
      {"softmax", one_output([](Operands& make) {
         return softmax(make.input({5, 3000}));
       })},
      {"arithmetic", one_output(arithmetic)},
      {"reductions", one_output(reductions)},
      {"transpose and gather", one_output(movement)},
      {"interpolation", one_output([](Operands& make) {
         return interpolate1d(make.input({1, 5, 30}), 77);
       })},
      {"cross-entropy", one_output(loss)},
      // In f16, a near tie between beams may fall either way.
      {"beam search", beam_search, {Precision::f32}},
  };
}

/// The test suite's limits for a few layers, and for int8 several steps of its rounding.
double limit_for(Precision precision) {
  return precision == Precision::f32 ? 4e-5 : precision == Precision::f16 ? 1e-2 : 5e-2;
}

double error_of(const Answer& actual, const Answer& expected) {
  if (actual.size() != expected.size()) return HUGE_VAL;
  double squares = 0, largest = 0;
  for (const double value : expected) squares += value * value;
  const double rms = std::sqrt(squares / static_cast<double>(expected.size()));
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (!std::isfinite(actual[i])) return HUGE_VAL;
    largest = std::max(largest, std::abs(actual[i] - expected[i]) / (std::abs(expected[i]) + rms));
  }
  return largest;
}

const Answer& expected_answer(const Case& test) {
  static std::map<std::string, Answer> answers;
  Answer& answer = answers[test.name];
  if (answer.empty()) answer = test.run(Device::open("reference"), Precision::f32);
  return answer;
}

}  // namespace

std::vector<Check> run_checks(const Device& device, Precision precision) {
  std::vector<Check> checks;
  for (const Case& test : all_cases()) {
    for (const Precision each : test.precisions) {
      if (precision != Precision::automatic && precision != each) continue;
      const Answer& expected = expected_answer(test);
      Check check{.name = test.name, .precision = each, .limit = limit_for(each)};
      try {
        check.error = error_of(test.run(device, each), expected);
      } catch (const Error& error) {
        check.failure = error.what();
      }
      checks.push_back(check);
    }
  }
  return checks;
}

}  // namespace pumice::doctor
