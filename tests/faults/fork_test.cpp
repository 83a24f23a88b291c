#include <pumice/pumice.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <functional>
#include <optional>

#include "support/devices.h"
#include "support/errors.h"

namespace pumice::test {
namespace {

class Forks : public DeviceTest {};
PUMICE_TEST_ON_DEVICES(Forks, one_tier_of_each_device());

/// One of each object that a device owns, after a run.
struct Doubler {
  explicit Doubler(const std::string& id)
      : device(Device::open(id, {.threads = 3, .pipeline_cache = false, .self_check = false})),
        weights(device, {{"w", Tensor({2}, {2, 2})}}),
        executable(compile(graph(), weights)),
        session(executable),
        x(device, Tensor({2}, {1, 2})) {
    session.bind("x", x);
    expect_right();
  }

  static Graph graph() {
    Graph graph;
    const Value input = graph.input("x", DType::f32, {2});
    graph.output("y", input * graph.param("w", DType::f32, {2}));
    return graph;
  }

  void expect_right() { EXPECT_EQ(session.run().at("y").to_vector<float>(), (std::vector<float>{2, 4})); }

  Device device;
  Parameters weights;
  Executable executable;
  Session session;
  DeviceTensor x;
};

void expect_success_in_child(const std::function<void()>& test) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);  // Ends a hang.
    EXPECT_NO_THROW(test());
    std::fflush(nullptr);
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

TEST_P(Forks, LeaveTheDeviceToTheParent) {
  std::optional<Doubler> opened(std::in_place, GetParam().id);
  expect_success_in_child([&] {
    PUMICE_EXPECT_ERROR(opened->session.run(), GetParam().id, "fork");
    PUMICE_EXPECT_ERROR(opened->session.wait(), "fork");
    PUMICE_EXPECT_ERROR(Session(opened->executable), "fork");
    PUMICE_EXPECT_ERROR(compile(Doubler::graph(), opened->weights), "fork");
    PUMICE_EXPECT_ERROR(DeviceTensor(opened->device, opened->x.type()), "fork");
    PUMICE_EXPECT_ERROR(opened->x.read(), "fork");
    PUMICE_EXPECT_ERROR(opened->x.write(Tensor({2}, {0, 0})), "fork");
    PUMICE_EXPECT_ERROR(opened->x.copy_bytes(0, opened->x, 4, 4), "fork");
    opened.reset();
    opened.emplace(GetParam().id);
  });
  opened->expect_right();
}

}  // namespace
}  // namespace pumice::test
