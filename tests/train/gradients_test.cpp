// What the sweep against PyTorch in tests/ops cannot reach, against central differences and arithmetic.

#include <pumice/pumice.h>
#include <pumice/train.h>

#include <cmath>

#include "loops_backend.h"
#include "support/devices.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace pumice::test {
namespace {

using Function = std::function<Value(const Value&)>;

Value ids(const Value& x, const Shape& shape, const std::vector<std::int32_t>& entries) {
  return x.graph().constant(Tensor(shape, entries));
}

Tensor gradient_at(const Tensor& start, const Function& function, const Device& device = reference_device()) {
  Graph graph;
  const Value x = graph.input("x", start.dtype(), start.shape());
  graph.output("dx", gradients(sum(function(x)), {x})[0]);
  return Session(compile(graph, device)).run({{"x", start}}).at("dx");
}

void expect_central_differences(const Device& device, const Shape& shape, const Function& function) {
  Graph graph;
  const Value x = graph.input("x", DType::f32, shape), y = function(x);
  const Value loss = sum(y * graph.constant(random_tensor(y.type(), 2)));
  graph.output("loss", loss);
  Session forward(compile(graph, reference_device()));
  graph.output("dx", gradients(loss, {x})[0]);

  Tensor start = random_tensor(x.type(), 1), expected(DType::f32, shape);
  constexpr float step = 1.0F / 64;
  for (std::int64_t i = 0; i < start.elements(); ++i) {
    float& entry = start.mutable_values<float>()[i];
    const float middle = entry;
    const auto loss_at = [&](float moved) {
      entry = moved;
      return forward.run({{"x", start}}).at("loss").values<float>()[0];
    };
    expected.mutable_values<float>()[i] = (loss_at(middle + step) - loss_at(middle - step)) / (2 * step);
    entry = middle;
  }
  EXPECT_TRUE(is_close(Session(compile(graph, device)).run({{"x", start}}).at("dx"), expected, 2e-3));
}

std::vector<std::pair<std::string, Function>> functions_of_3_by_10() {
  return {
      {"transpose",
       [](const Value& x) {
         return transpose(reshape(x, {3, 2, 5}), {2, 0, 1});
       }},
      {"steps", [](const Value& x) { return slice(slice(x, 1, 8, 0, -3), 0, 0, 3, 2); }},
      {"parts",
       [](const Value& x) {
         return concat({crop(x, 1, 1, 3), crop(x, 1, 2, 5), crop(x, 1, 1, 3), crop(x, 1, 1, 2), crop(x, 1, 8, 1),
                        crop(x, 0, 1, 1) * x},
                       1);
       }},
      {"unfold", [](const Value& x) { return unfold(x, 1, 7, 2); }},
      {"dilated unfold", [](const Value& x) { return unfold(unfold(x, 1, 2, 3, 2), 0, 2, 1); }},
      {"gather",
       [](const Value& x) {
         return gather(x, ids(x, {2, 3}, {9, -1, 0, 40, 3, -40}), 1);
       }},
      {"gather_elements",
       [](const Value& x) {
         return gather_elements(x, ids(x, {2, 3}, {2, 0, -1, 2, 7, 1}), 0);
       }},
      {"slice_update", [](const Value& x) { return slice_update(x, sin(crop(x, 1, 2, 4)), ids(x, {}, {8}), 1); }},
      {"select", [](const Value& x) { return select(less(iota(x.graph(), DType::i32, 10), 4), x * x, exp(x)); }},
      {"one value as two operands of a composite", [](const Value& x) { return linear(x, x); }},
      {"second order", [](const Value& x) { return gradients(sum(softmax(x) * sin(x)), {x})[0]; }},
      {"asymmetric padding",
       [](const Value& x) {
         const Value signal = reshape(x, {1, 3, 10}), filters = reshape(crop(x, 1, 0, 3), {3, 1, 3});
         const Value down = conv1d(signal, filters, {.stride = 2, .padding = {4, 0}, .groups = 3});
         return conv_transpose1d(down, filters, {.stride = 2, .padding = {0, 3}, .output_padding = 1});
       }},
      {"attention",
       [](const Value& x) {
         const Value heads = reshape(x, {1, 2, 5, 3});
         return layer_norm(attention(heads, heads, gelu(heads), {.causal = true}), {.epsilon = 0.5});
       }},
  };
}

TEST(Gradients, MatchCentralDifferencesOnTheCpuAndOnABackendFromOutside) {
  loops::register_backend();
  for (const Device& device : {Device::open("cpu"), Device::open("loops")}) {
    for (const auto& [name, function] : functions_of_3_by_10()) {
      SCOPED_TRACE(name + " on " + device.info().id);
      expect_central_differences(device, {3, 10}, function);
    }
  }
}

TEST(Gradients, FollowPyTorchAtKinksAndStayFinite) {
  const auto expect = [](std::initializer_list<float> x, const Function& function, std::initializer_list<float> dx) {
    EXPECT_TRUE(is_close(gradient_at(Tensor({3}, x), function), Tensor({3}, dx), 1e-6));
  };
  expect({-1, 0, 1}, relu, {0, 0, 1});
  expect({-1, 0, 1}, abs, {-1, 0, 1});
  expect({-1, 0, 1}, [](const Value& x) { return maximum(x, 0); }, {0, 0.5, 1});
  expect({2, 0, 2}, [](const Value& x) { return max(x); }, {0.5, 0, 0.5});
  expect({2, 2, 0}, [](const Value& x) { return max_pool1d(x, 3); }, {1, 0, 0});
  expect({2, 0, 3}, [](const Value& x) { return product(x); }, {0, 6, 0});
  expect({0, 0, 3}, [](const Value& x) { return product(x); }, {0, 0, 0});
  expect({-1, 0, 2}, [](const Value& x) { return power(x, 2); }, {-2, 0, 4});
  expect({-200, 0, 200}, sigmoid, {0, 0.25, 0});
  expect({-200, 0, 200}, silu, {0, 0.5, 1});
  expect({-200, 0, 200}, softplus, {0, 0.5, 1});
  expect({-200, 0, 200}, [](const Value& x) { return elu(x); }, {0, 1, 1});
}

TEST(Gradients, IgnoreWhatMaskedKeysHold) {
  const Tensor dx = gradient_at(Tensor({1, 1, 3, 1}, {1, 1, NAN}), [](const Value& x) {
    return attention(crop(x, 2, 0, 1), x, x, {.key_lengths = ids(x, {1}, {2})});
  });
  EXPECT_EQ(dx.to_vector<float>(), (std::vector<float>{0.5, 0.5, 0}));
}

TEST(Gradients, SumADeepProductInParts) {
  for (const std::int64_t rows : {4096, 5003}) {
    const Tensor x = random_tensor({DType::f32, {rows, 3}}, 1);
    std::vector<float> sums(3);
    for (std::int64_t i = 0; i < x.elements(); ++i) sums[i % 3] += x.values<float>()[i];
    const Function product = [&](const Value& w) { return matmul(w.graph().constant(x), w); };
    EXPECT_TRUE(is_close(gradient_at(Tensor(DType::f32, {3}), product, Device::open("cpu")), Tensor({3}, sums), 1e-4));
  }
}

TEST(Gradients, AreZerosOrAnErrorThatNamesTheOp) {
  Graph graph;
  const Value x = graph.input("x", DType::f32, {4}), unused = graph.input("unused", DType::f32, {2});
  graph.output("zeros", gradients(sum(x), {unused})[0]);
  const NamedTensors inputs{{"x", Tensor({4}, {1, 2, 3, 4})}, {"unused", Tensor({2}, {1, 2})}};
  EXPECT_EQ(Session(compile(graph, reference_device())).run(inputs).at("zeros").to_vector<float>(),
            std::vector<float>(2));
  PUMICE_EXPECT_ERROR(gradients(cast(argmax(exp(x), 0), DType::f32), {unused, x}), "value 1", "through argmax");
  PUMICE_EXPECT_ERROR(gradients(sum(select(less(x, 0), 1, 2)), {x}), "through less");
  PUMICE_EXPECT_ERROR(gradients(x, {x}), "one element", "f32[4]");
  PUMICE_EXPECT_ERROR(gradients(sum(x), {cast(x, DType::i32)}), "value 0 must hold floats");
  PUMICE_EXPECT_ERROR(gradients(sum(x), {x, Value()}), "value 1 is an empty Value");
  PUMICE_EXPECT_ERROR(gradients(sum(x), {Graph().input("x", DType::f32, {})}), "not in the graph");
}

TEST(Gradients, NeedLessMemoryWithCheckpoints) {
  std::vector<Tensor> results;
  std::vector<std::size_t> bytes;
  for (const bool recomputes : {false, true}) {
    Graph graph;
    const Value w = graph.input("w", DType::f32, {8, 8});
    Value x = graph.constant(random_tensor({DType::f32, {256, 8}}, 1));
    GradientOptions options;
    for (int layer = 0; layer < 48; ++layer) {
      if (recomputes && layer % 6 == 0) options.checkpoints.push_back(x);
      x = x + gelu(linear(x, w)) * 0.05;
    }
    graph.output("dw", gradients(mean(x * x), {w}, options)[0]);
    const Executable program = compile(graph, Device::open("cpu"));
    bytes.push_back(program.counts().arena_bytes);
    results.push_back(Session(program).run({{"w", random_tensor(w.type(), 2)}}).at("dw"));
  }
  EXPECT_TRUE(is_close(results[1], results[0], 1e-5));
  EXPECT_LT(bytes[1], bytes[0] / 3);
}

}  // namespace
}  // namespace pumice::test
