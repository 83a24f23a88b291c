// Every op, with its defaults and its options. The values are arithmetic.

#include <pumice/pumice.h>

#include <cmath>

#include "every_op.h"
#include "expect.h"

namespace released {
namespace {

using pm::Value;

/// The operands are inputs, so that nothing is folded away.
struct OpCases {
  Value input(const pm::Tensor& tensor) {
    const std::string name = "input " + std::to_string(inputs.size());
    inputs.set(name, tensor);
    return graph.input(name, tensor.dtype(), tensor.shape());
  }
  Value floats(const pm::Shape& shape, const Floats& values) { return input(pm::Tensor(shape, values)); }
  Value integers(const pm::Shape& shape, const std::vector<std::int32_t>& values) {
    return input(pm::Tensor(shape, values));
  }
  void add(const std::string& name, const Value& value, const Floats& values) {
    graph.output(name, value);
    expected.emplace_back(name, values);
  }

  pm::Graph graph;
  pm::NamedTensors inputs;
  std::vector<std::pair<std::string, Floats>> expected;
};

#define GIVES(value, ...) cases.add(#value, value, {__VA_ARGS__})

void add_movement(OpCases& cases) {
  const Value m = cases.floats({2, 2}, {1, 2, 3, 4}), x = pm::reshape(m, {-1}), one = cases.integers({}, {1});
  GIVES(pm::full(cases.graph, pm::DType::f32, {2}, 1.5), 1.5, 1.5);
  GIVES(pm::full(cases.graph, pm::DType::i32, {1}, 2), 2);
  GIVES(pm::iota(cases.graph, pm::DType::i32, 3), 0, 1, 2);
  GIVES(pm::squeeze(pm::unsqueeze(x, 0), 0), 1, 2, 3, 4);
  GIVES(pm::transpose(m, {1, 0}), 1, 3, 2, 4);
  GIVES(pm::transpose(m, 0, 1), 1, 3, 2, 4);
  GIVES(pm::slice(x, 0, 1, -1), 2, 3);
  GIVES(pm::slice(x, 0, 0, 9, 2), 1, 3);
  GIVES(pm::broadcast_to(pm::crop(x, 0, 2, 1), {2}), 3, 3);
  GIVES(pm::unfold(x, 0, 2, 1), 1, 2, 2, 3, 3, 4);
  GIVES(pm::unfold(x, 0, 2, 1, 2), 1, 3, 2, 4);
  GIVES(pm::concat({pm::split(x, {1, 3}, 0)[0], x}, 0), 1, 1, 2, 3, 4);
  GIVES(pm::pad(x, {1}, {-2}), 0, 1, 2);
  GIVES(pm::pad(x, {1}, {0}, {pm::PadMode::constant, 9}), 9, 1, 2, 3, 4);
  GIVES(pm::pad(x, {1}, {0}, pm::PadOptions{.mode = pm::PadMode::reflect, .value = 0}), 2, 1, 2, 3, 4);
  GIVES(pm::pad(x, {1}, {0}, {pm::PadMode::edge}), 1, 1, 2, 3, 4);
  GIVES(pm::pad(x, {1}, {0}, {pm::PadMode::wrap}), 4, 1, 2, 3, 4);
  GIVES(pm::gather(m, one), 3, 4);
  GIVES(pm::gather(m, one, 1), 2, 4);
  GIVES(pm::gather_elements(m, cases.integers({2, 1}, {1, 0}), 1), 2, 3);
  GIVES(pm::slice_update(x, cases.floats({1}, {9}), one, 0), 1, 9, 3, 4);
}

void add_elementwise(OpCases& cases) {
  const Value x = cases.floats({2}, {-1.5, 2.5}), four = cases.floats({}, {4}), one = cases.floats({}, {1});
  EXPECT(pm::Operand(x).value().is(x) && !pm::Operand(x).number() && *pm::Operand(2).number() == 2);
  GIVES(pm::cast(x, pm::DType::i32), -1, 2);
  GIVES(pm::negate(x), 1.5, -2.5);
  GIVES(pm::abs(x), 1.5, 2.5);
  GIVES(pm::floor(x), -2, 2);
  GIVES(pm::ceil(x), -1, 3);
  GIVES(pm::round(x), -2, 2);
  GIVES(pm::sqrt(four), 2);
  GIVES(pm::rsqrt(four), 0.5);
  GIVES(pm::exp(one), std::exp(1.F));
  GIVES(pm::log(four), std::log(4.F));
  GIVES(pm::sin(one), std::sin(1.F));
  GIVES(pm::cos(one), std::cos(1.F));
  GIVES(pm::tanh(one), std::tanh(1.F));
  GIVES(pm::erf(one), std::erf(1.F));
  GIVES(pm::divide(pm::multiply(pm::subtract(pm::add(four, 1), one), 3.F), 2.0), 6);
  GIVES(pm::remainder(x, 1), -0.5, 0.5);
  GIVES(pm::power(2, four), 16);
  GIVES(pm::minimum(x, 0), -1.5, 0);
  GIVES(pm::maximum(x, one), 1, 2.5);
  GIVES(pm::clamp(x, -1, one), -1, 1);
  GIVES(-(four + one - 2) * four / 2U, -6);
  GIVES((1 + four) * (1.5 - one) + 2.F * one + 8 / four, 6.5);

  const Value positive = pm::greater(x, 0), yes = pm::equal(x, x);
  GIVES(pm::not_equal(x, 2.5), 1, 0);
  GIVES(pm::less(x, 2.5), 1, 0);
  GIVES(pm::less_equal(x, 2.5), 1, 1);
  GIVES(pm::greater_equal(x, 2.5), 0, 1);
  GIVES(pm::logical_not(positive), 1, 0);
  GIVES(pm::logical_and(positive, yes), 0, 1);
  GIVES(pm::logical_or(positive, yes), 1, 1);
  GIVES(pm::logical_xor(positive, yes), 1, 0);
  GIVES(pm::select(positive, x, 7), 7, 2.5);

  const float logistic = 1 / (1 + std::exp(-1.F));
  GIVES(pm::relu(x), 0, 2.5);
  GIVES(pm::leaky_relu(x), -0.015F, 2.5);
  GIVES(pm::leaky_relu(x, 0.5), -0.75, 2.5);
  GIVES(pm::elu(-one), std::expm1(-1.F));
  GIVES(pm::elu(-one, 2), 2 * std::expm1(-1.F));
  GIVES(pm::gelu(one), (1 + std::erf(std::sqrt(0.5F))) / 2);
  GIVES(pm::gelu_tanh(one), (1 + std::tanh(0.79788F * 1.044715F)) / 2);
  GIVES(pm::sigmoid(one), logistic);
  GIVES(pm::silu(one), logistic);
  GIVES(pm::softplus(one), std::log1p(std::exp(1.F)));
}

void add_reductions(OpCases& cases) {
  const Value m = cases.floats({2, 2}, {1, 2, 4, 3});
  EXPECT(pm::Axes(1).list() == std::vector{1} && pm::Axes{0, 1}.list() == pm::Axes(std::vector{0, 1}).list());
  GIVES(pm::sum(m) + pm::mean(m) + pm::product(m) + pm::max(m) + pm::min(m), 41.5);
  GIVES(pm::sum(m, 0) + pm::mean(m, 0) + pm::product(m, 0) + pm::max(m, 0) + pm::min(m, 0), 16.5, 18.5);
  GIVES(pm::concat({pm::sum(m, {0, 1}, true), pm::mean(m, -1, true), pm::product(m, {1}, true)}, 0), 10, 1.5, 3.5, 2,
        12);
  GIVES(pm::concat({pm::max(m, 1, true), pm::min(m, 1, true)}, 1), 2, 1, 4, 3);
  GIVES(pm::argmax(m, 1) * 2 + pm::argmin(m, 1), 2, 1);
  GIVES(pm::concat({pm::argmax(m, 1, true), pm::argmin(m, 1, true)}, 1), 1, 0, 0, 1);
  GIVES(pm::matmul(m, m), 9, 8, 16, 17);
  GIVES(pm::linear(m, m), 5, 10, 10, 25);
  GIVES(pm::linear(m, m, cases.floats({2}, {1, 2})), 6, 12, 11, 27);
}

// Each field differs from its neighbours, so that a change of their order shows.
namespace window_options {
constexpr pm::Size2d size{1, 2};
constexpr pm::Padding1d ends{1, 2};
constexpr pm::Padding2d sides{1, 2, 3, 4}, pairs{1, 2};
static_assert(size.height == 1 && size.width == 2 && ends.left == 1 && ends.right == 2 && pairs.right == 2);
static_assert(sides.top == 1 && sides.left == 2 && sides.bottom == 3 && sides.right == 4);
constexpr pm::Conv1dOptions conv1{2, 3, 4, 5};
constexpr pm::Conv2dOptions conv2{2, 3, 4, 5};
static_assert(conv1.stride == 2 && conv1.padding.left == 3 && conv1.dilation == 4 && conv1.groups == 5);
static_assert(conv2.stride.width == 2 && conv2.padding.top == 3 && conv2.dilation.width == 4 && conv2.groups == 5);
constexpr pm::ConvTranspose1dOptions up1{2, 3, 4, 5, 6};
constexpr pm::ConvTranspose2dOptions up2{2, 3, 4, 5, 6};
static_assert(up1.stride == 2 && up1.padding.left == 3 && up1.dilation == 4 && up1.output_padding == 5 &&
              up1.groups == 6);
static_assert(up2.stride.width == 2 && up2.padding.top == 3 && up2.dilation.width == 4 &&
              up2.output_padding.width == 5 && up2.groups == 6);
constexpr pm::Pool1dOptions pool1{2, 3, 4, true, false};
constexpr pm::Pool2dOptions pool2{2, 3, 4, true, false};
static_assert(pool1.stride == 2 && pool1.padding.left == 3 && pool1.dilation == 4 && pool1.ceil_mode &&
              !pool1.count_include_pad);
static_assert(pool2.stride.width == 2 && pool2.padding.top == 3 && pool2.dilation.width == 4 && pool2.ceil_mode &&
              !pool2.count_include_pad);
}  // namespace window_options

void add_windows(OpCases& cases) {
  const Value x = cases.floats({1, 1, 3}, {1, 2, 3}), w = cases.floats({1, 1, 2}, {1, 10}),
              b = cases.floats({1}, {100});
  const Value x2 = pm::unsqueeze(x, 0), w2 = pm::unsqueeze(w, 0);
  GIVES(pm::conv1d(x, w), 21, 32);
  GIVES(pm::conv1d(x, w, b), 121, 132);
  GIVES(pm::conv1d(x, w, {.stride = 2, .padding = {1, 0}, .dilation = 1, .groups = 1}), 10, 32);
  GIVES(pm::conv1d(x, w, b, {.dilation = 2}), 131);
  GIVES(pm::conv2d(x2, w2), 21, 32);
  GIVES(pm::conv2d(x2, w2, b), 121, 132);
  GIVES(pm::conv2d(x2, w2, {.stride = {1, 2}, .padding = {0, 1}, .dilation = 1, .groups = 1}), 10, 32);
  GIVES(pm::conv2d(x2, w2, b, {.dilation = 2}), 131);
  GIVES(pm::conv_transpose1d(x, w), 1, 12, 23, 30);
  GIVES(pm::conv_transpose1d(x, w, b), 101, 112, 123, 130);
  GIVES(pm::conv_transpose1d(x, w, {.stride = 2, .padding = 1, .dilation = 1, .output_padding = 1, .groups = 1}), 10, 2,
        20, 3, 30);
  GIVES(pm::conv_transpose1d(x, w, b, {.padding = 1}), 112, 123);
  GIVES(pm::conv_transpose2d(x2, w2), 1, 12, 23, 30);
  GIVES(pm::conv_transpose2d(x2, w2, b), 101, 112, 123, 130);
  GIVES(pm::conv_transpose2d(x2, w2,
                             {.stride = 2, .padding = {0, 1}, .dilation = 1, .output_padding = {0, 1}, .groups = 1}),
        10, 2, 20, 3, 30);
  GIVES(pm::conv_transpose2d(x2, w2, b, {.padding = {0, 1}}), 112, 123);
  GIVES(pm::max_pool1d(x, 2) + pm::avg_pool1d(x, 2), 3.5);
  GIVES(pm::max_pool1d(x, 2, {.stride = 2, .padding = 0, .dilation = 1, .ceil_mode = true}), 2, 3);
  GIVES(pm::avg_pool1d(x, 2, {.padding = 1, .count_include_pad = false}), 1, 2.5);
  GIVES(pm::max_pool2d(x2, {1, 2}) + pm::avg_pool2d(x2, {1, 2}), 3.5);
  GIVES(pm::max_pool2d(x2, {1, 2}, {.stride = 2, .padding = 0, .dilation = 1, .ceil_mode = true}), 2, 3);
  GIVES(pm::avg_pool2d(x2, {1, 2}, {.padding = {0, 1}, .count_include_pad = false}), 1, 2.5);
}

void add_layers(OpCases& cases) {
  const Value x = cases.floats({1, 1, 2}, {1, 3}), two = cases.floats({1}, {2}), one = cases.floats({1}, {1});
  const float low = 1 / (1 + std::exp(2.F)), high = 1 - low;
  constexpr pm::NormOptions halving{3};
  GIVES(pm::softmax(x) + pm::softmax(x, 0), low + 1, high + 1);
  GIVES(pm::log_softmax(x) + pm::log_softmax(x, 0), std::log(low), std::log(high));
  GIVES(pm::layer_norm(x) + pm::layer_norm(x, {.epsilon = 3}), -1.5, 1.5);
  GIVES(pm::layer_norm(x, pm::reshape(x, {2}), {}) + pm::layer_norm(x, {}, {}, halving), -1.5, 3.5);
  GIVES(pm::batch_norm(x, two, one, two, one) + pm::batch_norm(x, two, one, {}, {}, halving), -1.5, 3.5);
  GIVES(pm::group_norm(x, 1) + pm::group_norm(x, 1, halving), -1.5, 1.5);
  GIVES(pm::group_norm(x, 1, two, one) + pm::group_norm(x, 1, {}, {}, halving), -1.5, 3.5);
  GIVES(pm::instance_norm(x) + pm::instance_norm(x, halving), -1.5, 1.5);
  GIVES(pm::instance_norm(x, two, one) + pm::instance_norm(x, {}, {}, halving), -1.5, 3.5);

  const Value v = pm::reshape(x, {1, 1, 2, 1}), q = v * 0 + 1, first = cases.integers({1}, {1});
  GIVES(pm::attention(q, v, v), low + 3 * high, low + 3 * high);
  GIVES(pm::attention(q, v, v, pm::AttentionOptions{0.0, true, {}}), 1, 2);
  GIVES(pm::attention(q, v, v, {.scale = 1, .causal = false, .key_lengths = first}), 1, 1);
  GIVES(pm::interpolate1d(x, 5), 1, 1.5, 2, 2.5, 3);
  GIVES(pm::interpolate1d(x, 4, pm::InterpolateOptions{pm::Interpolation::linear, false}), 1, 1.5, 2.5, 3);
  GIVES(pm::interpolate1d(x, 3, {.mode = pm::Interpolation::nearest, .align_corners = false}), 1, 1, 3);
  GIVES(pm::interpolate1d(x, 4, {pm::Interpolation::nearest_exact}), 1, 1, 3, 3);

  const Value logits = pm::squeeze(x, 0);
  GIVES(pm::softmax_cross_entropy(logits, first), -std::log(high));
  GIVES(pm::softmax_cross_entropy(logits, first, pm::CrossEntropyOptions{1, pm::Reduction::sum, 0}), 0);
  GIVES(pm::softmax_cross_entropy(logits, first, {.reduction = pm::Reduction::none}), -std::log(high));
  GIVES(pm::softmax_cross_entropy(logits, first,
                                  {.ignore_index = -1, .reduction = pm::Reduction::mean, .label_smoothing = 0.5}),
        -0.25F * std::log(low) - 0.75F * std::log(high));
}

OpCases op_cases() {
  OpCases cases;
  for (const auto add : {add_movement, add_elementwise, add_reductions, add_windows, add_layers}) add(cases);
  return cases;
}

CHECK(ops) {
  const OpCases cases = op_cases();
  const pm::NamedTensors outputs =
      pm::Session(pm::compile(cases.graph, pm::Device::open("reference"))).run(cases.inputs);
  for (const auto& [name, values] : cases.expected) {
    expect(are_near(outputs.at(name).to_vector<float>(), values), name, __FILE__, __LINE__);
  }
}

}  // namespace

pm::Graph graph_of_every_op() { return op_cases().graph; }

}  // namespace released
