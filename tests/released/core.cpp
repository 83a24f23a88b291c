#include <pumice/dtype.h>
#include <pumice/export.h>
#include <pumice/profile.h>
#include <pumice/pumice.h>

#include <cstdint>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "expect.h"

namespace released {
namespace {

using pm::DType;

static_assert(pm::is_float(DType::bf16) && !pm::is_float(DType::u8));
static_assert(pm::dtype_of<float> == DType::f32 && pm::dtype_of<bool> == DType::boolean);
static_assert(pm::dtype_of<std::int32_t> == DType::i32 && pm::dtype_of<std::int64_t> == DType::i64);
static_assert(pm::dtype_of<std::int8_t> == DType::i8 && pm::dtype_of<std::uint8_t> == DType::u8);
static_assert(static_cast<int>(DType::f16) == 1 && static_cast<int>(DType::boolean) == 7);

CHECK(types_and_errors) {
  const pm::TensorType type{DType::f16, {2, 3}};
  EXPECT(type == pm::TensorType{.dtype = DType::f16, .shape = pm::Shape{2, 3}} && type != pm::TensorType{});
  EXPECT(type.elements() == 6 && type.bytes() == 12 && pm::size_of(type.dtype) == 2);
  EXPECT(pm::element_count(type.shape) == 6 && pm::to_string(type.shape) == "[2, 3]");
  EXPECT(to_string(type) == "f16[2, 3]" && to_string(DType::i8) == "i8");

  using Kind = pm::ErrorKind;
  int number = 0;
  for (const Kind kind : {Kind::invalid_argument, Kind::invalid_file, Kind::unsupported, Kind::out_of_memory,
                          Kind::device, Kind::network, Kind::cancelled, Kind::internal}) {
    const pm::Error error(kind, "cause");
    EXPECT(static_cast<int>(error.kind()) == number++);
    EXPECT(static_cast<const std::runtime_error&>(error).what() == std::string("cause"));
  }
  EXPECT(error_of([] { pm::element_count({-1}); }) == Kind::invalid_argument);
}

CHECK(tensors) {
  pm::Tensor zeros(DType::i32, {2});
  zeros.mutable_values<std::int32_t>()[1] = 7;
  EXPECT(zeros.values<std::int32_t>()[1] == 7 && zeros.mutable_data() == zeros.data());
  EXPECT(zeros.dtype() == DType::i32 && zeros.shape() == pm::Shape{2} && zeros.elements() == 2 && zeros.bytes() == 8);
  EXPECT(zeros.to(DType::f32).reshaped({1, 2}).to_vector<float>() == Floats{0, 7});
  EXPECT(pm::Tensor().elements() == 0 && pm::Tensor({}, {1.5F}).shape().empty());
  EXPECT(pm::Tensor({}, std::vector<std::int64_t>{1}).dtype() == DType::i64);
  const pm::Shape shape{2};
  EXPECT(pm::Tensor(shape, {1, 2}).type() == pm::Tensor(shape, Floats{1, 2}).type());
  const auto owner = std::make_shared<float>(3);
  EXPECT(pm::Tensor::wrap({DType::f32, {1}}, owner.get(), owner).values<float>()[0] == 3);
  EXPECT(pm::Tensor::wrap({DType::f32, {}}, owner.get()).data() == owner.get());

  pm::NamedTensors named{{"b", zeros}, pm::NamedTensors::Entry("a", pm::Tensor({1}, {4}))};
  named.set("c", zeros);
  EXPECT(named.size() == 3 && named.contains("c") && named.at("a").elements() == 1);
  EXPECT(named.begin()->first == "b" && (named.end() - 1)->first == "c" &&
         pm::NamedTensors(named).at("b").bytes() == 8);
}

class OneWeight : public pm::WeightSource {
 public:
  std::vector<std::string> names() const override { return {"w"}; }
  bool contains(const std::string& name) const override { return name == "w"; }
  pm::Tensor read(const std::string&) const override { return pm::Tensor({2}, {10, 20}); }
};

class OneTypedWeight : public OneWeight {
 public:
  pm::TensorType type(const std::string&) const override { return {DType::f32, {2}}; }
};

CHECK(weights_and_files) {
  EXPECT(OneWeight().type("w") == OneTypedWeight().type("w"));
  pm::save_npy(scratch + "/w.npy", OneWeight().read("w"));
  pm::save_safetensors(scratch + "/w.safetensors", {{"w", pm::load_npy(scratch + "/w.npy")}});
  const std::shared_ptr<const pm::WeightSource> stored = pm::open_safetensors(scratch + "/w.safetensors");
  EXPECT(stored->names() == std::vector<std::string>{"w"} && stored->read("w").to_vector<float>() == Floats{10, 20});
  EXPECT(pm::weights_from({{"v", stored->read("w")}})->contains("v"));
}

/// y = x + w + 1 + total, and total += x.
pm::Graph running_total() {
  pm::Graph graph("totals");
  const pm::Value x = graph.input("x", DType::f32, {2}), total = graph.state("total", DType::f32, {2});
  graph.output("y", x + graph.param("w", DType::f32, {2}) + graph.constant(pm::Tensor({2}, {1, 1})) + total);
  graph.update(total, total + x);
  return graph;
}

CHECK(graphs) {
  const pm::Graph graph = running_total();
  EXPECT(graph.name() == "totals" && pm::Graph().name() == "graph" && mentions(graph.to_string(), "add"));
  EXPECT(graph.states()[0].name == "total" && graph.updates()[0].name == "total" && graph.outputs()[0].name == "y");
  const auto [name, x] = graph.inputs()[0];
  EXPECT(pm::NamedValue{name, x}.value.is(pm::NamedValue{.name = name, .value = x}.value) && !pm::Value());
  EXPECT(x.type() == pm::TensorType{x.dtype(), x.shape()} && x.rank() == 1 && x.dim(-1) == 2);
  EXPECT(x.id() < graph.value_count() && x.graph().name() == "totals" && x.node().name() == "x");
  const pm::Node last = graph.nodes().back();
  EXPECT(last.op() == "add" && last.is_primitive() && last.attributes().to_string().empty());
  EXPECT(last.input(1).is(x) && last.inputs().size() == 2 && last.output().is(last.outputs()[0]) && last.output(0));
  EXPECT(pm::Graph().constant(pm::Tensor({1}, {5})).node().constant().to_vector<float>() == Floats{5});

  pm::Attributes attributes;
  attributes.set_integer("axis", 1).set_integers("steps", {1, 2}).set_real("alpha", 0.5);
  EXPECT(attributes.integer("axis") == 1 && attributes.integers("steps")[1] == 2 && attributes.real("alpha") == 0.5);
}

CHECK(devices) {
  using pm::Precision;
  using pm::Tier;
  EXPECT(to_string(Tier::automatic) + to_string(Tier::portable) + to_string(Tier::khr) + to_string(Tier::nv) ==
         "autoportablekhrnv");
  EXPECT(to_string(Precision::automatic) + to_string(Precision::f32) + to_string(Precision::f16) +
             to_string(Precision::int8) ==
         "autof32f16int8");
  for (const pm::DeviceOptions& options :
       {pm::DeviceOptions{1, Tier::khr, false, "cache", true, false}, pm::DeviceOptions{.threads = 1,
                                                                      .tier = Tier::khr,
                                                                      .pipeline_cache = false,
                                                                      .cache_folder = "cache",
                                                                      .validate = true,
                                                                      .relay = false}}) {
    EXPECT(options.threads == 1 && options.tier == Tier::khr && !options.pipeline_cache);
    EXPECT(options.cache_folder == "cache" && options.validate && !options.relay);
  }
  for (const pm::DeviceInfo& info :
       {pm::DeviceInfo{"id", "text", true, Precision::f16, {Tier::nv}, Tier::nv, 5, "note"},
        pm::DeviceInfo{.id = "id",
        .description = "text",
        .is_gpu = true,
        .precision = Precision::f16,
        .tiers = {Tier::nv},
        .tier = Tier::nv,
        .memory_bytes = 5,
        .note = "note"}}) {
    EXPECT(info.id == "id" && info.description == "text" && info.is_gpu && info.precision == Precision::f16);
    EXPECT(info.tiers.size() == 1 && info.tier == Tier::nv && info.memory_bytes == 5 && info.note == "note");
  }
  static_assert(std::is_same_v<decltype(pm::Device::open()), pm::Device>);

  const pm::Device device = pm::Device::open("cpu", {.threads = 1});
  const pm::DeviceTensor first(device, pm::Tensor({2}, {1, 2})), second(device, first.type());
  second.copy_bytes(4, first, 0, 4);
  float number = 3;
  second.write_bytes(0, &number, 4);
  EXPECT(second.read().to_vector<float>() == Floats{3, 1} && second.device().info().id == "cpu");
  pm::DeviceTensor(device, second.type(), second.buffer()).as({DType::f32, {1}}).write(pm::Tensor({1}, {9}));
  second.read_bytes(0, &number, 4);
  EXPECT(number == 9 && device.peak_memory_bytes() >= 16);
}

CHECK(sessions) {
  for (const pm::CompileOptions& options :
       {pm::CompileOptions{pm::Precision::f16, true, false, true},
        pm::CompileOptions{
            .precision = pm::Precision::f16, .force_decomposition = true, .optimize = false, .log_passes = true}}) {
    EXPECT(options.precision == pm::Precision::f16 && options.force_decomposition && !options.optimize &&
           options.log_passes);
  }
  const pm::Device device = pm::Device::open("cpu");
  const pm::Parameters weights(device, std::make_shared<OneWeight>());
  const pm::Executable program = pm::compile(running_total(), weights, {.log_passes = true});
  EXPECT(weights.device().info().id == program.device().info().id && program.graph().outputs().size() == 1);
  EXPECT(program.counts().dispatches > 0 && !program.plan().empty() && !program.pass_log().empty());

  pm::Session first(program);
  pm::Session session(std::move(first));
  EXPECT(session.run({{"x", pm::Tensor({2}, {1, 2})}}).at("y").to_vector<float>() == Floats{12, 23});
  session.bind("x", pm::DeviceTensor(device, pm::Tensor({2}, {100, 200})));
  session.submit();
  session.submit(2);
  session.wait();
  EXPECT(session.tensor("total").read().to_vector<float>() == Floats{301, 602});
  session = pm::Session(pm::compile(running_total(), pm::Parameters(device, {{"w", pm::Tensor({2}, {5, 6})}})));
  session.tensor("x").write(pm::Tensor({2}, {0, 0}));
  device.start_profile();
  EXPECT(session.run().at("y").to_vector<float>() == Floats{6, 7});
  const pm::Profile profile = device.stop_profile();
  EXPECT(profile.kernels.at(0).graph == "totals" && !profile.table().empty() && !profile.chrome_trace().empty());
  EXPECT(error_of([&] { pm::compile(running_total(), pm::Parameters(device)); }).has_value());
}

CHECK(figures) {
  constexpr pm::PlanCounts counts{1, 2, 3}, named{.dispatches = 1, .pipelines = 2, .arena_bytes = 3};
  EXPECT(counts.dispatches == named.dispatches && counts.pipelines == named.pipelines && counts.arena_bytes == 3);
  const pm::Profile profile{
      {{"g", "k", 1, 2, 3, 4}, {.graph = "g", .kernel = "k", .start_us = 1, .duration_us = 2, .bytes = 3, .flops = 4}}};
  for (const pm::KernelTime& time : pm::Profile{.kernels = profile.kernels}.kernels) {
    EXPECT(time.graph == "g" && time.kernel == "k" && time.start_us == 1 && time.duration_us == 2);
    EXPECT(time.bytes == 3 && time.flops == 4);
  }
}

}  // namespace
}  // namespace released
