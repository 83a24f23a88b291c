#include "faults/failing_new.h"
#include "vulkan/application.h"

namespace pumice::test {
namespace {

class VulkanSteadyState : public VulkanTest {};

TEST_F(VulkanSteadyState, AllocatesNothing) {
  Application app(false);  // The layers allocate.
  Graph graph;
  const Value total = graph.state("total", DType::f32, {1});
  graph.update(total, total + graph.input("step", DType::f32, {1}));
  Session session(compile(graph, app.adopt()));
  session.run({{"step", Tensor({1}, {0})}});
  const DeviceTensor step = session.tensor("step"), sum = session.tensor("total");
  const int device_allocations = app.driver.allocate_memory.calls;
  const float one = 1;
  float result = 0;
  {
    const FailingNew no_allocation(0);
    for (int i = 0; i < 100; ++i) {
      step.write_bytes(0, &one, sizeof one);
      session.submit();
    }
    session.submit(1100);  // More than one batch holds.
    session.wait();
    sum.read_bytes(0, &result, sizeof result);
    EXPECT_FALSE(FailingNew::has_failed());
  }
  EXPECT_EQ(result, 1200);
  EXPECT_EQ(app.driver.allocate_memory.calls, device_allocations);
}

}  // namespace
}  // namespace pumice::test
