#include <pumice/backend.h>
#include <pumice/pumice.h>

#include <atomic>

#include "support/errors.h"

namespace pumice {
namespace {

using Floats = std::vector<float>;

Device cpu() { return Device::open("cpu", {.threads = 1}); }

/// y = x w', for `rows` rows.
Graph projection(std::int64_t rows, DType dtype = DType::f32) {
  Graph graph("projection");
  const Value x = graph.input("x", dtype, {rows, 2});
  graph.output("y", linear(x, graph.param("w", dtype, {2, 2})));
  return graph;
}

/// Adds "x" to the state "total", and gives the total from before as "y".
Executable accumulator(const Device& device) {
  Graph graph("accumulator");
  const Value x = graph.input("x", DType::f32, {2}), total = graph.state("total", DType::f32, {2});
  graph.update(total, total + x);
  graph.output("y", total);
  return compile(graph, device);
}

class CountedWeights final : public WeightSource {
 public:
  std::vector<std::string> names() const override { return {"w"}; }
  bool contains(const std::string& name) const override { return name == "w"; }
  TensorType type(const std::string&) const override { return {DType::f32, {2, 2}}; }
  Tensor read(const std::string&) const override {
    ++reads;
    return contents;
  }

  Tensor contents = Tensor({2, 2}, {1, 2, 3, 2049});
  mutable std::atomic<int> reads = 0;
};

TEST(Compile, NamesAMissingOrMisshapenTensor) {
  const auto with = [](const NamedTensors& weights) { return compile(projection(1), Parameters(cpu(), weights)); };
  PUMICE_EXPECT_ERROR(compile(projection(1), cpu()), "'w'", "no weights");
  PUMICE_EXPECT_ERROR(with({{"v", Tensor()}}), "no tensor named 'w'", "f32[2, 2]");
  PUMICE_EXPECT_ERROR(with({{"w", Tensor(DType::f32, {4})}}), "'w'", "f32[4]", "f32[2, 2]");
  PUMICE_EXPECT_ERROR(with({{"w", Tensor(DType::i32, {2, 2})}}), "'w'", "i32[2, 2]");
  PUMICE_EXPECT_ERROR(compile(Graph("idle"), cpu()), "'idle'", "no output");

  const auto source = std::make_shared<CountedWeights>();
  source->contents = Tensor(DType::f32, {1});
  PUMICE_EXPECT_ERROR(compile(projection(1), Parameters(cpu(), source)), "'w'", "read as f32[1]");
}

TEST(Compile, ReadsAWeightOnceForEachDtypeHoweverManyExecutablesUseIt) {
  const auto source = std::make_shared<CountedWeights>();
  const Parameters weights(cpu(), source);
  const auto last_column = [&](const Graph& graph, const Tensor& x) {
    return Session(compile(graph, weights)).run({{"x", x}}).at("y").to_vector<float>().back();
  };
  EXPECT_EQ(last_column(projection(1), Tensor({1, 2}, {0, 1})), 2049);
  EXPECT_EQ(last_column(projection(2), Tensor({2, 2}, {0, 0, 1, 1})), 2052);
  EXPECT_EQ(source->reads, 1);
  EXPECT_EQ(last_column(projection(1, DType::f16), Tensor({1, 2}, {-1, 1})), 2045) << "2049 is 2048 in f16";
  EXPECT_EQ(source->reads, 2);
}

TEST(Compile, TellsApartTheViewsOfOneWeight) {
  const Parameters weights(cpu(), {{"w", Tensor({2, 2}, {1, 2, 3, 4})}});
  const auto times = [&](Value (*view)(const Value&)) {
    Graph graph;
    const Value x = graph.input("x", DType::f32, {1, 2});
    graph.output("y", matmul(x, view(graph.param("w", DType::f32, {2, 2}))));
    return Session(compile(graph, weights)).run({{"x", Tensor({1, 2}, {1, 10})}}).at("y").to_vector<float>();
  };
  EXPECT_EQ(times([](const Value& w) { return w; }), (Floats{31, 42}));
  EXPECT_EQ(times([](const Value& w) { return transpose(w, 0, 1); }), (Floats{21, 43}));
  EXPECT_EQ(times([](const Value& w) { return crop(w, 1, 0, 1); }), Floats{31});
  EXPECT_EQ(times([](const Value& w) { return crop(w, 1, 1, 1); }), Floats{42});
  EXPECT_EQ(times([](const Value& w) { return w * 2; }), (Floats{62, 84}));
  EXPECT_EQ(times([](const Value& w) { return w * 3; }), (Floats{93, 126}));
}

TEST(Executables, CannotBeChangedThroughTheirGraph) {
  const Executable executable = accumulator(cpu());
  Graph graph = executable.graph();
  const Value x = graph.inputs()[0].value;
  const std::string before = graph.to_string();
  PUMICE_EXPECT_ERROR(graph.state("more", DType::f32, {2}), "state", "'accumulator'", "immutable");
  PUMICE_EXPECT_ERROR(x.graph().input("more", DType::f32, {2}), "input", "immutable");
  PUMICE_EXPECT_ERROR(graph.output("more", x), "output", "immutable");
  PUMICE_EXPECT_ERROR(graph.update(graph.states()[0].value, x), "update", "immutable");
  PUMICE_EXPECT_ERROR(-x, "negate", "immutable");
  EXPECT_EQ(executable.graph().to_string(), before);
  EXPECT_EQ(compile(graph, cpu()).plan(), executable.plan());
}

TEST(Sessions, KeepTheirOwnInputsAndStates) {
  const Executable executable = accumulator(cpu());
  Session first(executable), second(executable);
  EXPECT_EQ(first.run({{"x", Tensor({2}, {1, 2})}}).at("y").to_vector<float>(), (Floats{0, 0}));
  first.submit(3);
  first.submit(0);
  EXPECT_EQ(first.run().at("y").to_vector<float>(), (Floats{4, 8}));
  EXPECT_EQ(second.tensor("total").read().to_vector<float>(), (Floats{0, 0}));
  EXPECT_EQ(first.run({{"total", Tensor({2}, {7, 7}).to(DType::f16)}}).at("y").to_vector<float>(), (Floats{7, 7}));
}

TEST(Sessions, ReadEachOthersOutputsInPlace) {
  const Executable executable = accumulator(cpu());
  Session first(executable), second(executable);
  first.tensor("x").write(Tensor({2}, {1, 2}));
  second.bind("x", first.tensor("y"));
  for (int i = 0; i < 4; ++i) {
    first.submit();
    second.submit();
  }
  EXPECT_EQ(second.tensor("total").read().to_vector<float>(), (Floats{6, 12}));
  second.bind("x", first.tensor("x"));
  second.submit();
  EXPECT_EQ(second.tensor("total").read().to_vector<float>(), (Floats{7, 14}));
}

TEST(Sessions, NameEachMistakeAndLoseNothing) {
  const Device device = cpu();
  Session session(accumulator(device));
  const Tensor x({2}, {1, 2});
  PUMICE_EXPECT_ERROR(session.run(), "'x'", "'accumulator'", "never given");
  session.run({{"x", x}});
  PUMICE_EXPECT_ERROR(session.run({{"z", x}}), "'z'", "x, total, y");
  PUMICE_EXPECT_ERROR(session.run({{"y", x}}), "'y'", "an output");
  PUMICE_EXPECT_ERROR(session.run({{"total", Tensor(DType::f32, {2})}, {"x", Tensor()}}), "'x'", "f32[2]", "f32[0]");
  PUMICE_EXPECT_ERROR(session.run({{"x", x.to(DType::i32)}}), "'x'", "i32[2]");
  PUMICE_EXPECT_ERROR(session.submit(-1), "-1");
  PUMICE_EXPECT_ERROR(session.bind("x", DeviceTensor(cpu(), x)), "'x'", "another device");
  PUMICE_EXPECT_ERROR(session.bind("x", DeviceTensor(device, x.to(DType::f16))), "'x'", "f16[2]");
  session.bind("y", session.tensor("x").as(x.type()));
  PUMICE_EXPECT_ERROR(session.submit(), "'x' and 'y'", "same memory");
  session.bind("y", DeviceTensor(device, x.type()));
  EXPECT_EQ(session.run().at("y").to_vector<float>(), (Floats{1, 2}));
}

TEST(Constructors, TakeBracesThatFitTwoOfThem) {
  EXPECT_EQ(DeviceTensor(cpu(), {DType::f32, {2}}).read().to_vector<float>(), (Floats{0, 0}));
  PUMICE_EXPECT_ERROR(compile(projection(1), Parameters(cpu(), {})), "no weights");
}

TEST(DeviceTensors, CheckEveryRange) {
  const DeviceTensor tensor(cpu(), Tensor({4}, {1, 2, 3, 4}));
  float word = 0;
  tensor.copy_bytes(8, tensor, 0, 8);
  EXPECT_EQ(tensor.as({DType::f32, {3}}).read().to_vector<float>(), (Floats{1, 2, 1}));
  PUMICE_EXPECT_ERROR(tensor.copy_bytes(4, tensor, 0, 8), "overlap");
  PUMICE_EXPECT_ERROR(tensor.copy_bytes(0, DeviceTensor(cpu(), tensor.type()), 0, 4), "two devices");
  PUMICE_EXPECT_ERROR(tensor.read_bytes(13, &word, 4), "offset 13", "f32[4]");
  PUMICE_EXPECT_ERROR(tensor.write_bytes(SIZE_MAX, &word, 4), "pass the end");
  PUMICE_EXPECT_ERROR(tensor.as({DType::i64, {4}}), "32 bytes", "has 16");
  PUMICE_EXPECT_ERROR(tensor.write(Tensor(DType::f32, {2, 2})), "f32[4]", "f32[2, 2]");
}

/// The reference backend under another name. It expects to outlive its buffers, as a GPU's heap must.
class Relay final : public Backend {
 public:
  explicit Relay(int index) : index_(index) {}
  ~Relay() override { EXPECT_EQ(token_.use_count(), 1) << "a buffer outlives its backend"; }

  DeviceInfo info() const override { return {.id = "relay:" + std::to_string(index_)}; }
  std::shared_ptr<Buffer> allocate(std::size_t bytes) override {
    const auto held = std::make_shared<std::pair<std::shared_ptr<Buffer>, std::shared_ptr<int>>>(
        inner_.backend().allocate(bytes), token_);
    return {held, held->first.get()};
  }
  std::unique_ptr<Program> compile(const Graph& graph, const CompileOptions& options, WeightCache& cache) override {
    return inner_.backend().compile(graph, options, cache);
  }

 private:
  int index_;
  Device inner_ = Device::open("reference");
  std::shared_ptr<int> token_ = std::make_shared<int>();
};

class RelayFactory final : public BackendFactory {
 public:
  std::vector<DeviceInfo> list() const override { return {}; }
  std::shared_ptr<Backend> open(int index, const DeviceOptions&) const override {
    return std::make_shared<Relay>(index);
  }
};

TEST(DeviceTensors, KeepTheirDeviceOpenUntilTheirMemoryIsFreed) {
  const Tensor x({2}, {1, 2});
  DeviceTensor tensor(Device(std::make_shared<Relay>(0)), x);
  tensor = DeviceTensor(Device(std::make_shared<Relay>(1)), x);
  EXPECT_EQ(tensor.device().info().id, "relay:1");
}

TEST(Registry, OpensARegisteredBackendByNameAndIndex) {
  const auto factory = std::make_shared<RelayFactory>();
  register_backend("relay", factory);
  EXPECT_EQ(Device::open("relay").info().id, "relay:-1");
  EXPECT_EQ(Device::open("relay:3").info().id, "relay:3");
  for (const char* name : {"relay", "cpu", "auto"}) PUMICE_EXPECT_ERROR(register_backend(name, factory), name, "taken");
  PUMICE_EXPECT_ERROR(register_backend("a:b", factory), "colon");
  PUMICE_EXPECT_ERROR(register_backend("none", nullptr), "'none'", "null");
}

TEST(Registry, ExplainsWhatItCannotOpen) {
  PUMICE_EXPECT_ERROR(Device::open("cuda"), "'cuda'", "cpu", "reference");
  for (const char* id : {"cpu:", "cpu:-1", "cpu:0x"}) PUMICE_EXPECT_ERROR(Device::open(id), id, "number");
  PUMICE_EXPECT_ERROR(Device::open("cpu", {.threads = -2}), "threads", "-2");
  PUMICE_EXPECT_ERROR(Device::open("cpu", {.tier = Tier::khr}), "'cpu'", "khr");
}

TEST(Profiles, HoldTheRunsBetweenStartAndStopEndToEnd) {
  const Device device = cpu();
  Session session(compile(projection(3), Parameters(device, std::make_shared<CountedWeights>())));
  session.run({{"x", Tensor(DType::f32, {3, 2})}});
  device.start_profile();
  session.submit(2);
  const Profile profile = device.stop_profile();
  session.submit();
  EXPECT_TRUE(device.stop_profile().kernels.empty());

  ASSERT_EQ(profile.kernels.size(), 2);
  const KernelTime &first = profile.kernels[0], &second = profile.kernels[1];
  EXPECT_EQ(second.graph + ": " + second.kernel, "projection: matmul 3x2x2");
  EXPECT_EQ(second.flops, 2 * 3 * 2 * 2);
  EXPECT_EQ(second.bytes, (6 + 4 + 6) * 4);
  EXPECT_GE(second.start_us, first.start_us + first.duration_us);
}

TEST(Profiles, PrintAsATableAndAsAChromeTrace) {
  const KernelTime copy{"g", "copy", 0, 500, 1e6, 0};
  EXPECT_EQ((Profile{{copy, {"g", "matmul", 500, 3000, 6e6, 9e9}, copy}}).table(),
            "       ms     %  calls   us each        MB    GB/s     GFLOP  TFLOP/s  kernel\n"
            "    3.000  75.0      1    3000.0       6.0       2      9.00     3.00  g: matmul\n"
            "    1.000  25.0      2     500.0       2.0       2      0.00     0.00  g: copy\n"
            "    4.000 100.0      3    1333.3       8.0       2      9.00     2.25  total\n");
  EXPECT_EQ((Profile{{copy, {"a\"b", "k", 500, 1.5, 8, 2}}}).chrome_trace(), R"({"traceEvents": [
{"name": "copy", "cat": "g", "ph": "X", "pid": 0, "tid": 0, "ts": 0.000, "dur": 500.000, "args": {"bytes": 1000000, "flops": 0}},
{"name": "k", "cat": "a\"b", "ph": "X", "pid": 0, "tid": 0, "ts": 500.000, "dur": 1.500, "args": {"bytes": 8, "flops": 2}}
]}
)");
  EXPECT_EQ(Profile().chrome_trace(), "{\"traceEvents\": [\n]}\n");
}

}  // namespace
}  // namespace pumice
