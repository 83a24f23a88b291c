#include "support/errors.h"

#include <pumice/ops.h>

#include "ops/decoding.h"

namespace pumice::test {
namespace {

class OpErrors : public testing::Test {
 protected:
  Value of(const Shape& shape, DType dtype = DType::f32) { return graph.param("p", dtype, shape); }

  Graph graph;
};

TEST_F(OpErrors, Views) {
  const Value x = of({2, 3});
  PUMICE_EXPECT_ERROR(reshape(x, {4}), "reshape: f32[2, 3] cannot become [4]");
  PUMICE_EXPECT_ERROR(reshape(x, {4, -1}), "reshape: f32[2, 3] cannot become [4, -1]");
  PUMICE_EXPECT_ERROR(reshape(x, {0, -1}), "reshape:", "[0, -1]");
  PUMICE_EXPECT_ERROR(reshape(x, {-1, -1}), "reshape:", "one -1");
  PUMICE_EXPECT_ERROR(transpose(x, {0, 0}), "transpose: [0, 0] is not an order", "[2, 3]");
  PUMICE_EXPECT_ERROR(transpose(x, 0, 2), "transpose: f32[2, 3] has no axis 2");
  PUMICE_EXPECT_ERROR(squeeze(x, 0), "squeeze: axis 0", "size 1");
  PUMICE_EXPECT_ERROR(unsqueeze(x, 3), "unsqueeze:", "axis 3");
  PUMICE_EXPECT_ERROR(slice(x, 0, 0, 1, 0), "slice: the step is 0");
  PUMICE_EXPECT_ERROR(crop(x, 1, 2, 2), "crop: axis 1 of f32[2, 3]", "2 entries from 2");
  PUMICE_EXPECT_ERROR(split(x, {1, 1}, 1), "split: sizes [1, 1]");
  PUMICE_EXPECT_ERROR(broadcast_to(x, {3}), "broadcast_to: f32[2, 3]", "[3]");
  PUMICE_EXPECT_ERROR(unfold(x, 1, 2, 1, 3), "unfold: a window of 4 entries");
}

TEST_F(OpErrors, JoiningAndIndexing) {
  const Value x = of({2, 3}), index = of({1}, DType::i32);
  PUMICE_EXPECT_ERROR(concat({}, 0), "concat: there are no parts");
  PUMICE_EXPECT_ERROR(concat({x, of({2, 4})}, 0), "concat: f32[2, 3] and f32[2, 4]", "axis 0");
  PUMICE_EXPECT_ERROR(concat({x, of({0, 3}, DType::f16)}, 0), "concat:", "different dtypes");
  PUMICE_EXPECT_ERROR(pad(x, {1}, {1, 1}), "pad: before [1] and after [1, 1]");
  PUMICE_EXPECT_ERROR(pad(x, {-2}, {-2}), "pad:", "crop more");
  PUMICE_EXPECT_ERROR(pad(of({0}), {1}, {1}, {.mode = PadMode::edge}), "pad:", "no entry to repeat");
  PUMICE_EXPECT_ERROR(gather(x, x), "gather: indices must be i32 or i64");
  PUMICE_EXPECT_ERROR(gather(of({0, 3}), index), "gather: axis 0", "empty");
  PUMICE_EXPECT_ERROR(gather_elements(x, of({3, 1}, DType::i32), 1), "gather_elements: indices i32[3, 1]");
  PUMICE_EXPECT_ERROR(slice_update(x, of({2, 4}), index, 1), "slice_update: update f32[2, 4]");
  PUMICE_EXPECT_ERROR(slice_update(x, x, of({2}, DType::i32), 1), "slice_update: start must be i32[]");
}

TEST_F(OpErrors, Elementwise) {
  const Value x = of({2, 3}), bytes = of({3}, DType::u8), flags = of({3}, DType::boolean);
  PUMICE_EXPECT_ERROR(x + of({2}), "add: shapes [2, 3] and [2] do not broadcast");
  PUMICE_EXPECT_ERROR(x * bytes, "multiply: f32[2, 3] and u8[3] have different dtypes");
  PUMICE_EXPECT_ERROR(bytes * 0.5, "multiply: u8 cannot hold 0.5");
  PUMICE_EXPECT_ERROR(greater(bytes, 256), "greater: u8 cannot hold 256");
  PUMICE_EXPECT_ERROR(full(graph, DType::i64, {}, 0x1p63), "full: i64 cannot hold");
  PUMICE_EXPECT_ERROR(iota(graph, DType::i8, 129), "iota: i8 cannot hold 128");
  PUMICE_EXPECT_ERROR(add(1, 2), "add: one operand must be a Value");
  PUMICE_EXPECT_ERROR(exp(bytes), "exp:", "must hold floats", "u8[3]");
  PUMICE_EXPECT_ERROR(gelu(bytes), "gelu: x must hold floats");
  PUMICE_EXPECT_ERROR(flags - flags, "subtract:", "must hold numbers");
  PUMICE_EXPECT_ERROR(logical_and(flags, x), "logical_and:", "must be bool");
  PUMICE_EXPECT_ERROR(select(x, x, 0), "select: the condition must be bool[2, 3]");
}

TEST_F(OpErrors, OperandsFromNowhereOrElsewhere) {
  const Value x = of({2, 3});
  PUMICE_EXPECT_ERROR(x + Value(), "add:", "empty Value");
  PUMICE_EXPECT_ERROR(relu(Value()), "relu: x is an empty Value");
  PUMICE_EXPECT_ERROR(sum(Value()), "sum: x is an empty Value");
  PUMICE_EXPECT_ERROR(linear(x, Value()), "linear: the weight is an empty Value");
  PUMICE_EXPECT_ERROR(x + Graph("other").input("y", DType::f32, {3}), "add:", "graph 'other'");
}

TEST_F(OpErrors, Reductions) {
  const Value x = of({2, 0});
  PUMICE_EXPECT_ERROR(sum(x, {1, -1}), "sum: axis 1", "twice");
  PUMICE_EXPECT_ERROR(mean(x, -3), "mean: f32[2, 0] has no axis -3");
  PUMICE_EXPECT_ERROR(argmin(x, 1), "argmin: axis 1", "empty");
  PUMICE_EXPECT_ERROR(sum(of({2}, DType::boolean)), "sum: x must hold numbers");
}

TEST_F(OpErrors, Products) {
  const Value x = of({2, 3, 4});
  PUMICE_EXPECT_ERROR(matmul(x, of({5, 6})), "matmul: the inner sizes of f32[2, 3, 4] and f32[5, 6] differ");
  PUMICE_EXPECT_ERROR(matmul(x, of({3, 4, 6})), "matmul:", "do not broadcast");
  PUMICE_EXPECT_ERROR(linear(x, of({4, 5})), "linear:", "f32[2, 3, 4]", "f32[4, 5]");
  PUMICE_EXPECT_ERROR(linear(x, of({5, 4}), of({4})), "linear: the bias must be f32[5], but is f32[4]");
}

TEST_F(OpErrors, ConvolutionsAndPools) {
  const Value x = of({1, 4, 8}), w = of({6, 4, 3});
  PUMICE_EXPECT_ERROR(conv2d(x, w), "conv2d: x must be [N, C, H, W], but is f32[1, 4, 8]");
  PUMICE_EXPECT_ERROR(conv1d(x, w, {.groups = 2}), "conv1d: the channels", "groups = 2");
  PUMICE_EXPECT_ERROR(conv1d(x, w, {.groups = 0}), "conv1d: groups must be at least 1");
  PUMICE_EXPECT_ERROR(conv1d(x, w, {.stride = 0}), "conv1d: stride must be at least 1, but is 0");
  PUMICE_EXPECT_ERROR(conv1d(x, w, {.padding = {0, -1}}), "conv1d: padding must be at least 0");
  PUMICE_EXPECT_ERROR(conv1d(x, w, {.dilation = 4}), "conv1d: the kernel spans 9 entries");
  PUMICE_EXPECT_ERROR(conv1d(x, w, {.dilation = INT64_MAX}), "conv1d: dilation is too large");
  PUMICE_EXPECT_ERROR(conv1d(x, of({6, 4, 0})), "conv1d:", "no taps");
  PUMICE_EXPECT_ERROR(max_pool1d(x, 9), "max_pool1d: the kernel spans 9 entries");
  PUMICE_EXPECT_ERROR(avg_pool2d(x, 0), "avg_pool2d: the kernel must be at least 1");
}

TEST_F(OpErrors, TransposedConvolutions) {
  const Value x = of({1, 3, 2}), w = of({3, 5, 2});
  PUMICE_EXPECT_ERROR(conv_transpose1d(x, w, {.output_padding = 1}),
                      "conv_transpose1d: output_padding 1 must be below");
  PUMICE_EXPECT_ERROR(conv_transpose1d(x, w, {.padding = 2}), "conv_transpose1d: padding 2 and 2 leaves none");
  PUMICE_EXPECT_ERROR(conv_transpose1d(x, of({5, 3, 2})), "conv_transpose1d: the channels", "f32[5, 3, 2]");
  PUMICE_EXPECT_ERROR(conv_transpose1d(x, w, of({3})), "conv_transpose1d: the bias must be f32[5]");
  PUMICE_EXPECT_ERROR(conv_transpose1d(of({1, 3, 0}), w), "conv_transpose1d:", "empty");
  PUMICE_EXPECT_ERROR(conv_transpose1d(of({1, 3, 1LL << 50}), w, {.stride = 1 << 30}), "conv_transpose1d:", "too far");
}

TEST_F(OpErrors, NormsAndAttention) {
  const Value x = of({2, 6, 5, 4}), channel = of({6});
  PUMICE_EXPECT_ERROR(layer_norm(x, channel, channel), "layer_norm: the gain must be f32[4], but is f32[6]");
  PUMICE_EXPECT_ERROR(layer_norm(x, {.epsilon = -1}), "layer_norm: epsilon");
  PUMICE_EXPECT_ERROR(batch_norm(x, channel, of({5}), {}, {}), "batch_norm: the variance must be f32[6]");
  PUMICE_EXPECT_ERROR(group_norm(x, 4), "group_norm: 4 groups");
  PUMICE_EXPECT_ERROR(instance_norm(of({2, 6})), "instance_norm: x must have a rank of at least 3");
  PUMICE_EXPECT_ERROR(softmax(x, 4), "softmax:", "no axis 4");
  PUMICE_EXPECT_ERROR(attention(x, of({2, 6, 7, 3}), x), "attention: k must be f32[2, 6, 7, 4]");
  PUMICE_EXPECT_ERROR(attention(x, x, x, {.key_lengths = channel}), "attention: key_lengths must be i32[2]");
}

TEST_F(OpErrors, InterpolationAndLoss) {
  const Value x = of({2, 3});
  PUMICE_EXPECT_ERROR(interpolate1d(x, 0), "interpolate1d: the length must be at least 1");
  PUMICE_EXPECT_ERROR(interpolate1d(of({2, 0}), 3), "interpolate1d: the length of x");
  PUMICE_EXPECT_ERROR(interpolate1d(of({}), 3), "interpolate1d: x must have a rank of at least 1");
  PUMICE_EXPECT_ERROR(softmax_cross_entropy(x, of({2})), "softmax_cross_entropy:", "f32[2, 3]", "f32[2]");
  PUMICE_EXPECT_ERROR(softmax_cross_entropy(x, of({3}, DType::i32)), "softmax_cross_entropy:", "classes [2]");
  PUMICE_EXPECT_ERROR(softmax_cross_entropy(of({2, 0}), of({2, 0})), "softmax_cross_entropy:", "no classes");
  PUMICE_EXPECT_ERROR(softmax_cross_entropy(x, x, {.label_smoothing = 2}), "label_smoothing must be from 0 to 1");
  PUMICE_EXPECT_ERROR(softmax_cross_entropy(x, x, {.ignore_index = INT64_MIN}), "ignore_index");
}

TEST_F(OpErrors, Decoding) {
  const Value q = of({2, 3, 4}), cache = of({2, 3, 9, 4}), row = of({2}, DType::i32), table = of({2, 9}, DType::i32);
  PUMICE_EXPECT_ERROR(ops::cached_attention(q, q, q, cache, cache, row, row, 1), "ancestors must be i32[2, 9]");
  const ops::SearchState state{table, table, of({2}), row, row, of({1}, DType::i32), of({1, 16, 2, 4})};
  const ops::SearchPolicy policy{of({1, 16}), of({1, 9}, DType::i32), of({1, 5}, DType::u8), of({1, 1, 2}, DType::i32)};
  PUMICE_EXPECT_ERROR(ops::select_tokens(of({2, 3}), state, policy), "select_tokens:", "2 beams");
  PUMICE_EXPECT_ERROR(ops::select_tokens(of({2, 5}), state, policy), "log must be f32[1, 16, 4, 4]");
}

}  // namespace
}  // namespace pumice::test
