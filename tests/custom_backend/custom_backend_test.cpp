#include <algorithm>

#include <pumice/pumice.h>

#include "loops_backend.h"
#include "support/devices.h"

namespace pumice::test {
namespace {

// The harness lists the devices before any test runs.
[[maybe_unused]] const bool loops_registered = (loops::register_backend(), true);

TEST(LoopsBackend, IsAmongTheDevicesOfTheHarness) { EXPECT_EQ(devices_under_test("loops").size(), 1U); }

TEST(LoopsBackend, ReceivesOnlyPrimitives) {
  Graph graph;
  const Value x = graph.input("x", DType::f32, {1, 2, 3, 4});
  graph.output("y", gelu(layer_norm(attention(x, x, x))));
  const std::vector<Node> nodes = compile(graph, Device::open("loops")).graph().nodes();
  EXPECT_TRUE(std::ranges::any_of(nodes, [](const Node& node) { return node.op() == "matmul"; }));
  for (const Node& node : nodes) EXPECT_TRUE(node.is_primitive() || node.inputs().empty()) << node.op();
}

}  // namespace
}  // namespace pumice::test
