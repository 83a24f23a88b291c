// Two out-of-tree backends: one overrides only what it must, and the other all that it can.

#include <pumice/backend.h>
#include <pumice/ops.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "every_op.h"
#include "expect.h"

namespace released {
namespace {

using Buffers = std::vector<std::shared_ptr<pm::Buffer>>;

/// What the backends were given, and which of their optional overrides were called.
std::set<std::string> ops_given, overrides_called;

class PlainBuffer : public pm::Buffer {
 public:
  explicit PlainBuffer(std::size_t bytes) : bytes_(bytes, '\0') {}
  std::size_t size() const override { return bytes_.size(); }
  void write(std::size_t offset, const void* source, std::size_t bytes) override {
    std::memcpy(&bytes_[offset], source, bytes);
  }
  void read(std::size_t offset, void* destination, std::size_t bytes) const override {
    std::memcpy(destination, &bytes_[offset], bytes);
  }

 private:
  std::string bytes_;
};

/// Takes any graph to be y = relu(x), for one number.
class PlainRunner : public pm::Runner {
 public:
  void bind(const Buffers& buffers) override { buffers_ = buffers; }
  void submit(int /*times*/) override {
    float x = 0;
    buffers_.at(0)->read(0, &x, sizeof x);
    x = std::max(x, 0.F);
    buffers_.at(1)->write(0, &x, sizeof x);
  }

 private:
  Buffers buffers_;
};

class PlainProgram : public pm::Program {
 public:
  std::unique_ptr<pm::Runner> make_runner() const override { return std::make_unique<PlainRunner>(); }
};

class PlainBackend : public pm::Backend {
 public:
  pm::DeviceInfo info() const override { return {"plain", "a user's own"}; }
  std::shared_ptr<pm::Buffer> allocate(std::size_t bytes) override { return std::make_shared<PlainBuffer>(bytes); }
  std::unique_ptr<pm::Program> compile(const pm::Graph& graph, const pm::CompileOptions& options,
                                       pm::WeightCache& weights) override {
    EXPECT(options.precision != pm::Precision::automatic);
    ops_given.clear();
    for (const pm::Node& node : graph.nodes()) {
      ops_given.insert(node.op());
      EXPECT(node.outputs().size() == 1 && node.output().dtype() <= pm::DType::boolean);
      if (node.op() != "constant" || weights.find(node.name())) continue;
      const std::shared_ptr<pm::Buffer> buffer = allocate(node.constant().bytes());
      weights.store(node.name(), buffer);
      EXPECT(weights.find(node.name()) == buffer);
    }
    return std::make_unique<PlainProgram>();
  }
};

class FullBuffer : public PlainBuffer {
 public:
  using PlainBuffer::PlainBuffer;
  void copy(std::size_t offset, const pm::Buffer& source, std::size_t source_offset, std::size_t bytes) override {
    overrides_called.insert("copy");
    pm::Buffer::copy(offset, source, source_offset, bytes);
  }
};

class FullRunner : public PlainRunner {
 public:
  void wait() override { overrides_called.insert("wait"); }
  std::vector<pm::KernelTime> profile() override {
    overrides_called.insert("profile");
    return pm::Runner::profile();
  }
};

class FullProgram : public pm::Program {
 public:
  std::unique_ptr<pm::Runner> make_runner() const override { return std::make_unique<FullRunner>(); }
  pm::PlanCounts counts() const override { return {1, 2, 3}; }
  std::string describe() const override { return "one kernel"; }
};

class FullBackend : public PlainBackend {
 public:
  pm::DeviceInfo info() const override { return {.id = "full", .description = "a user's own"}; }
  std::shared_ptr<pm::Buffer> allocate(std::size_t bytes) override { return std::make_shared<FullBuffer>(bytes); }
  std::shared_ptr<pm::Buffer> allocate_mailbox(std::size_t bytes) override {
    return pm::Backend::allocate_mailbox(bytes);
  }
  bool supports(const pm::Node& composite) const override { return composite.op() == "relu"; }
  std::size_t peak_memory_bytes() const override { return 42; }
  std::unique_ptr<pm::Program> compile(const pm::Graph& graph, const pm::CompileOptions& options,
                                       pm::WeightCache& weights) override {
    PlainBackend::compile(graph, options, weights);
    return std::make_unique<FullProgram>();
  }
};

class FullFactory : public pm::BackendFactory {
 public:
  std::vector<pm::DeviceInfo> list() const override { return {FullBackend().info()}; }
  std::shared_ptr<pm::Backend> open(int index, const pm::DeviceOptions& options) const override {
    EXPECT(index == 2 && options.threads == 3);
    return std::make_shared<FullBackend>();
  }
};

/// As a backend's own tests would write it.
class NoCache : public pm::WeightCache {
 public:
  std::shared_ptr<pm::Buffer> find(const std::string& /*key*/) const override { return nullptr; }
  void store(const std::string& /*key*/, std::shared_ptr<pm::Buffer> /*buffer*/) override {}
};

pm::Graph relu_graph() {
  pm::Graph graph;
  graph.output("y", pm::relu(graph.input("x", pm::DType::f32, {1})));
  return graph;
}

CHECK(a_plain_backend_gets_only_the_released_primitives) {
  const std::set<std::string> known = {"input",        "state",
                                       "constant",     "reshape",
                                       "transpose",    "slice",
                                       "broadcast",    "unfold",
                                       "concat",       "gather_elements",
                                       "slice_update", "cast",
                                       "negate",       "abs",
                                       "floor",        "round",
                                       "sqrt",         "exp",
                                       "log",          "sin",
                                       "cos",          "tanh",
                                       "erf",          "add",
                                       "subtract",     "multiply",
                                       "divide",       "remainder",
                                       "power",        "minimum",
                                       "maximum",      "equal",
                                       "less",         "select",
                                       "reduce_sum",   "reduce_product",
                                       "reduce_max",   "reduce_min",
                                       "argmax",       "matmul",
                                       "conv2d"};
  const pm::Device device(std::make_shared<PlainBackend>());
  for (const pm::Precision precision : {pm::Precision::automatic, pm::Precision::f16, pm::Precision::int8}) {
    pm::compile(graph_of_every_op(), device, {precision});
    for (const std::string& op : ops_given) expect(known.contains(op), op, __FILE__, __LINE__);
    EXPECT(ops_given.contains("conv2d"));
  }
  pm::Session session(pm::compile(relu_graph(), device));
  EXPECT(session.run({{"x", pm::Tensor({1}, {2})}}).at("y").to_vector<float>() == Floats{2});
  EXPECT(!ops_given.contains("relu"));
}

CHECK(a_full_backend_has_its_overrides_called) {
  pm::register_backend("full", std::make_shared<FullFactory>());
  EXPECT(std::ranges::count(pm::Device::list(), "full", &pm::DeviceInfo::id) == 1);
  const pm::Device device = pm::Device::open("full:2", {3});
  const pm::Executable program = pm::compile(relu_graph(), device);
  EXPECT(ops_given == std::set<std::string>{"input", "relu"});
  EXPECT(program.counts().pipelines == 2 && program.plan() == "one kernel" && device.peak_memory_bytes() == 42);

  pm::Session session(program);
  session.tensor("x").copy_bytes(0, pm::DeviceTensor(device, pm::Tensor({1}, {5})), 0, sizeof(float));
  device.start_profile();
  EXPECT(session.run().at("y").to_vector<float>() == Floats{5} && device.stop_profile().kernels.size() == 1);
  EXPECT(overrides_called == std::set<std::string>{"copy", "profile", "wait"});
  NoCache cache;
  EXPECT(device.backend().compile(relu_graph(), {}, cache) && device.backend().allocate_mailbox(8)->size() == 8);
}

}  // namespace
}  // namespace released
