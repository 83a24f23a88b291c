#include <pumice/pumice.h>

#include <cmath>

#include "support/devices.h"
#include "support/tensors.h"

namespace pumice {
namespace {

class VulkanInt8 : public test::DeviceTest {
 protected:
  static Tensor layer(const Device& device, const Tensor& x, const Tensor& matrix, Precision precision) {
    Graph graph;
    const Value normalised = layer_norm(graph.input("x", x.dtype(), x.shape()));
    const Value bias = graph.constant(test::random_tensor({DType::f32, {matrix.shape()[0]}}, 3, 0, 1e-7));
    graph.output("y", linear(normalised, graph.param("w", matrix.dtype(), matrix.shape()), bias));
    const Parameters weights(device, NamedTensors{{"w", matrix}});
    return Session(compile(graph, weights, {.precision = precision})).run({{"x", x}}).at("y");
  }

  Tensor weights = test::random_tensor({DType::f32, {37, 264}}, 2);
};
PUMICE_TEST_ON_DEVICES(VulkanInt8, test::devices_under_test("vulkan"));

// Rounding uniform weights to 255 steps leaves a relative error of 1 / 254, whatever the scale of their channel.
TEST_P(VulkanInt8, ErrorIsThatOfRoundingToBytes) {
  for (float& weight : weights.mutable_values<float>().first(20 * 264)) weight *= 100;
  for (const std::int64_t rows : {1, 11}) {
    const Tensor x = test::random_tensor({DType::f32, {rows, 264}}, 1);
    const Tensor expected = layer(test::reference_device(), x, weights, Precision::f32);
    const Tensor actual = layer(device(), x, weights, Precision::int8);
    EXPECT_NEAR(test::relative_error(actual, expected), 1.0 / 254, 0.4 / 254);
    const auto small_channels = [](const Tensor& y) {
      const std::span<const float> last = y.values<float>().last(17);
      return Tensor({17}, std::vector<float>(last.begin(), last.end()));
    };
    EXPECT_LT(test::relative_error(small_channels(actual), small_channels(expected)), 2.0 / 254);
  }
}

TEST_P(VulkanInt8, AWeightThatIsNotFiniteSpoilsOnlyItsChannel) {
  weights.mutable_values<float>()[5] = NAN;
  weights.mutable_values<float>()[2 * 264 + 263] = INFINITY;
  const Tensor y = layer(device(), test::random_tensor({DType::f32, {1, 264}}, 1), weights, Precision::int8);
  for (int channel = 0; channel < 37; ++channel) {
    EXPECT_EQ(std::isnan(y.values<float>()[channel]), channel == 0 || channel == 2) << channel;
  }
}

}  // namespace
}  // namespace pumice
