// How long `Parameters` keeps what a backend stores in it.

#include <pumice/backend.h>
#include <pumice/pumice.h>

#include <algorithm>
#include <functional>
#include <map>
#include <optional>

#include "support/devices.h"
#include "support/tensors.h"

namespace pumice::test {
namespace {

/// Another backend, with a record of the buffers that it stores.
class StoreRecorder final : public Backend, WeightCache {
 public:
  explicit StoreRecorder(const Device& inner) : inner_(inner) {}

  DeviceInfo info() const override { return inner_.info(); }
  std::shared_ptr<Buffer> allocate(std::size_t bytes) override { return inner_.backend().allocate(bytes); }
  bool supports(const Node& composite) const override { return inner_.backend().supports(composite); }
  std::unique_ptr<Program> compile(const Graph& graph, const CompileOptions& options, WeightCache& cache) override {
    cache_ = &cache;
    return inner_.backend().compile(graph, options, *this);
  }

  std::size_t stores() const { return stored_.size(); }
  std::ptrdiff_t alive() const {
    return std::ranges::count_if(stored_, [](const std::weak_ptr<Buffer>& buffer) { return !buffer.expired(); });
  }

 private:
  std::shared_ptr<Buffer> find(const std::string& key) const override { return cache_->find(key); }
  void store(const std::string& key, std::shared_ptr<Buffer> buffer) override {
    stored_.push_back(buffer);
    cache_->store(key, std::move(buffer));
  }

  Device inner_;
  WeightCache* cache_ = nullptr;
  std::vector<std::weak_ptr<Buffer>> stored_;
};

class ReadRecorder final : public WeightSource {
 public:
  std::vector<std::string> names() const override { return {}; }
  bool contains(const std::string& name) const override { return shapes.contains(name); }
  TensorType type(const std::string& name) const override { return {DType::f32, shapes.at(name)}; }
  Tensor read(const std::string& name) const override {
    reads.push_back(name);
    return random_tensor(type(name), 1);
  }

  std::map<std::string, Shape> shapes;
  mutable std::vector<std::string> reads;
};

class CachedConstants : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (IsSkipped()) return;
    backend = std::make_shared<StoreRecorder>(device());
    weights.emplace(Device(backend), source);
  }

  Value weight(Graph& graph, const std::string& name, const Shape& shape) {
    source->shapes[name] = shape;
    return graph.param(name, DType::f32, shape);
  }

  const std::shared_ptr<ReadRecorder> source = std::make_shared<ReadRecorder>();
  std::shared_ptr<StoreRecorder> backend;
  std::optional<Parameters> weights;
};

PUMICE_TEST_ON_DEVICES(CachedConstants, one_tier_of_each_device());

TEST_P(CachedConstants, ThatDependOnAShapeGoWithTheirExecutable) {
  const auto compile_at = [&](std::int64_t length) {
    Graph graph;
    const Value x = graph.input("x", DType::f32, {1, 8}), table = weight(graph, "table", {64, 8});
    const Value rows = crop(table, 0, 0, length), row = weight(graph, "row", {1, 8});
    Value tiled = row;
    for (int i = 1; i < length; ++i) tiled = concat({tiled, row}, 0);
    graph.output("packed", linear(x, rows));
    graph.output("computed", x + tanh(rows));
    graph.output("tiled", x + tiled);
    graph.output("scaled", x + table / static_cast<double>(length));
    graph.output("literal", x + unsqueeze(iota(graph, DType::f32, length), 1));
    return compile(graph, *weights);
  };
  compile_at(4);
  const std::ptrdiff_t kept = backend->alive();
  EXPECT_LE(kept, 2) << "at most the table and the row";
  const std::size_t first_stores = backend->stores();
  for (const std::int64_t length : {8, 12}) compile_at(length);
  EXPECT_GT(backend->stores(), first_stores);
  EXPECT_EQ(backend->alive(), kept);
}

TEST_P(CachedConstants, AreSharedUntilTheirLastExecutableGoes) {
  Graph graph;
  graph.output("y", graph.input("x", DType::f32, {2}) + graph.constant(Tensor({2}, {10, 20})));
  std::optional<Executable> first = compile(graph, *weights);
  std::optional<Session> second(compile(graph, *weights));
  first.reset();
  compile(graph, *weights);
  EXPECT_EQ(backend->stores(), 1);
  EXPECT_EQ(second->run({{"x", Tensor({2}, {1, 2})}}).at("y").to_vector<float>(), (std::vector<float>{11, 22}));
  second.reset();
  EXPECT_EQ(backend->alive(), 0);
}

TEST_P(CachedConstants, ThatPackAWeightOutliveEveryExecutable) {
  const auto compile_at = [&](std::int64_t batch, Precision precision) {
    Graph graph;
    const Value x = graph.input("x", DType::f32, {batch, 64}), y = graph.input("y", DType::f32, {batch, 2, 64});
    graph.output("query", linear(x, weight(graph, "query", {4, 64})));
    graph.output("key", linear(x, weight(graph, "key", {4, 64})));
    graph.output("batched", matmul(y, broadcast_to(weight(graph, "batched", {64, 4}), {batch, 64, 4})));
    // Its two phases take two taps and one.
    graph.output("upsampled", conv_transpose1d(y, weight(graph, "filters", {2, 2, 3}), {.stride = 2}));
    compile(graph, *weights, {.precision = precision});
  };
  for (const Precision precision : {Precision::f32, Precision::f16, Precision::int8}) {
    // In software, the pipelines of the other two would take seconds.
    if (GetParam().is_software_vulkan && precision != Precision::f32) continue;
    compile_at(2, precision);
    source->reads.clear();
    compile_at(3, precision);
    EXPECT_EQ(source->reads, std::vector<std::string>{}) << to_string(precision);
  }
}

/// Does what the interface allows and ours do not: it fills the cache late, and owns none of the buffers.
class LateBackend final : public Backend {
 public:
  DeviceInfo info() const override { return {.id = "late"}; }
  std::shared_ptr<Buffer> allocate(std::size_t bytes) override { return reference_device().backend().allocate(bytes); }
  std::unique_ptr<Program> compile(const Graph& graph, const CompileOptions&, WeightCache& cache) override {
    upload = [this, graph, &cache] {
      for (const Node& node : graph.nodes()) {
        const std::string key = "tiles of " + node.name();
        if (node.op() != "constant" || cache.find(key)) continue;
        cache.store(key, allocate(node.output().type().bytes()));
        uploads.push_back(cache.find(key));
      }
    };
    return nullptr;
  }

  std::function<void()> upload;
  std::vector<std::weak_ptr<Buffer>> uploads;
};

TEST(WeightCaches, ServeABackendForAsLongAsItsProgram) {
  const auto backend = std::make_shared<LateBackend>();
  const Parameters weights(Device(backend), {{"w", Tensor({2}, {1, 2})}});
  Graph graph;
  const Value scaled = graph.input("x", DType::f32, {2}) * graph.param("w", DType::f32, {2});
  graph.output("y", scaled + graph.constant(Tensor({2}, {3, 4})));
  std::optional<Executable> executable = compile(graph, weights);
  backend->upload();
  ASSERT_EQ(backend->uploads.size(), 2);
  EXPECT_FALSE(backend->uploads[0].expired() || backend->uploads[1].expired());
  executable.reset();
  EXPECT_FALSE(backend->uploads[0].expired()) << "the weight";
  EXPECT_TRUE(backend->uploads[1].expired()) << "the literal";
}

}  // namespace
}  // namespace pumice::test
