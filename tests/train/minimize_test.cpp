// The optimisers against PyTorch's. tools/ops/make_gradients.py makes the fixture.

#include <pumice/pumice.h>
#include <pumice/train.h>

#include <cmath>

#include "common/seeded.h"
#include "support/devices.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace pumice::test {
namespace {

class Minimize : public DeviceTest {
 protected:
  static void expect_trajectory(const std::string& name, const MinimizeOptions& options) {
    SCOPED_TRACE(name);
    Graph graph;
    const Value w = graph.state("w", DType::f32, {3, 4}), b = graph.state("b", DType::f32, {3});
    const Value y = linear(graph.input("x", DType::f32, {5, 4}), w, b);
    graph.output("updated", minimize(mean(y * y), {w, b}, graph.input("rate", DType::f32, {1}), options).updated);
    Session session(compile(graph, device()));
    session.tensor("w").write(seeded::tensor({3, 4}, 1));
    session.tensor("b").write(seeded::tensor({3}, 2));
    std::vector<float> seen;
    for (int run = 0; run < 12; ++run) {
      const NamedTensors out = session.run({{"x", seeded::tensor({5, 4}, 10 + run)}, {"rate", Tensor({1}, {0.1F})}});
      EXPECT_EQ(out.at("updated").to_vector<int>()[0], (run + 1) % options.accumulate == 0);
      for (const char* state : {"w", "b"}) {
        for (const float entry : session.tensor(state).read().to_vector<float>()) seen.push_back(entry);
      }
    }
    const Tensor expected = open_safetensors("tests/data/ops/gradients.safetensors")->read("optimizer " + name);
    EXPECT_TRUE(is_close(Tensor({12, 15}, seen), expected, tolerance_for(DType::f32)));
  }
};
PUMICE_TEST_ON_DEVICES(Minimize, one_tier_of_each_device());

TEST_P(Minimize, AdamWFollowsPyTorch) {
  expect_trajectory("adamw_clipped",
                    {.optimizer = AdamW{0.8, 0.9, 1e-2, 0.3}, .max_norm = 0.6, .accumulate = 3, .loss_scale = 1024});
  if (!GetParam().is_software_vulkan) expect_trajectory("adamw", {});
}

TEST_P(Minimize, SgdFollowsPyTorch) {
  expect_trajectory("sgd_momentum", {.optimizer = Sgd{0.9, 0.3}, .max_norm = 0.6});
  if (!GetParam().is_software_vulkan) expect_trajectory("sgd", {.optimizer = Sgd(), .accumulate = 2});
}

TEST_P(Minimize, SkipsStepsUntilTheScaledGradientFitsF16) {
  Graph graph;
  const Value w = graph.state("w", DType::f32, {1, 8});
  // The gradient is 2^-28, which f16 rounds to 0. Scaled by 2^44 or more, it overflows.
  const Value y = linear(graph.input("x", DType::f16, {1, 8}), cast(w, DType::f16));
  minimize(sum(cast(y, DType::f32)) * 0x1p-28, {w}, 0x1p28, {.optimizer = Sgd(), .loss_scale = 0x1p45});
  Session session(compile(graph, device()));
  for (const float expected : {0.0F, 0.0F, -1.0F, -2.0F}) {
    session.run({{"x", Tensor({1, 8}, std::vector<float>(8, 1))}});
    EXPECT_EQ(session.tensor("w").read().to_vector<float>(), std::vector<float>(8, expected));
  }
  EXPECT_EQ(session.tensor("w.loss_scale").read().values<float>()[0], 0x1p43F);
}

TEST(MinimizeScale, DoublesAfter2000GoodSteps) {
  Graph graph;
  const Value w = graph.state("w", DType::f32, {});
  minimize(w, {w}, 1, {.optimizer = Sgd(), .loss_scale = 8});
  Session session(compile(graph, Device::open("cpu")));
  session.submit(1999);
  EXPECT_EQ(session.tensor("w.loss_scale").read().values<float>()[0], 8);
  session.submit(2);
  EXPECT_EQ(session.tensor("w.loss_scale").read().values<float>()[0], 16);
  EXPECT_EQ(session.tensor("w").read().values<float>()[0], -2001);
}

TEST(MinimizeArguments, AreChecked) {
  Graph graph;
  const Value w = graph.state("w", DType::f32, {2}), loss = sum(w);
  PUMICE_EXPECT_ERROR(minimize(loss, {}, 1), "no weights");
  PUMICE_EXPECT_ERROR(minimize(loss, {graph.param("p", DType::f32, {2})}, 1), "f32 state", "param");
  PUMICE_EXPECT_ERROR(minimize(loss, {w, w}, 1), "'w' would be updated twice");
  PUMICE_EXPECT_ERROR(minimize(loss, {w}, NAN), "learning rate");
  PUMICE_EXPECT_ERROR(minimize(loss, {w}, w), "learning rate", "f32[2]");
  PUMICE_EXPECT_ERROR(minimize(loss, {w}, 1, {.optimizer = AdamW{.beta2 = 1}}), "beta2", "below 1");
  PUMICE_EXPECT_ERROR(minimize(loss, {w}, 1, {.accumulate = 0}), "accumulate");
}

}  // namespace
}  // namespace pumice::test
