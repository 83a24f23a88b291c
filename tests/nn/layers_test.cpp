// <pumice/nn.h> against PyTorch and PEFT, on the model of tools/nn/make_layer_fixtures.py.

#include <pumice/nn.h>
#include <pumice/pumice.h>

#include <array>

#include "nn/joined_linear.h"
#include "support/devices.h"
#include "support/errors.h"
#include "support/scratch.h"
#include "support/tensors.h"

namespace pumice {
namespace {

const std::string nn_folder = "tests/data/nn/";
constexpr int nn_heads = 2;

class Layers : public testing::Test {
 protected:
  static std::array<Value, 3> projected(const nn::Scope& model, const Value& ids) {
    const Value x = nn::layer_norm(model / "norm", nn::embedding(model / "table", ids), {.epsilon = 0.1});
    return {nn::linear(model / "q", x), nn::linear(model / "k", x, {.bias = false}), nn::linear(model / "v", x)};
  }

  static Value seen(const nn::Scope& image, Value x) {
    x = nn::batch_norm(image / 1, nn::conv2d(image / 0, x, {.stride = 2, .padding = 1}, {.bias = false}));
    x = nn::group_norm(image / 3, nn::conv_transpose2d(image / 2, x, {.stride = 2, .groups = 2}, {.width = 6}), 3);
    x = nn::conv1d(image / 5, reshape(x, {2, 6, -1}), {.stride = 4, .groups = 2});
    return transpose(nn::conv_transpose1d(image / 6, x), 1, 2);
  }

  Tensor logits(const std::shared_ptr<const WeightSource>& source, const nn::ScopeOptions& options = {}) const {
    Graph graph;
    const nn::Scope model(graph, source, options);
    const Value memory = nn::split_heads(seen(model / "image", graph.constant(cases->read("pixels"))), nn_heads);
    const auto [q, k, v] = projected(model, graph.constant(cases->read("ids")));
    const Value x = nn::cross_attention(nn::attention(q, k, v, nn_heads, {.causal = true}), memory, memory);
    const Value mixed = matmul(x, model.param("transposed.weight")) + model.param("transposed.bias");
    graph.output("logits", nn::linear(model / "head", mixed));
    return Session(compile(graph, Parameters(test::reference_device(), source))).run().at("logits");
  }

  const std::shared_ptr<const WeightSource> weights = open_safetensors(nn_folder + "model.safetensors");
  const std::shared_ptr<const WeightSource> cases = open_safetensors(nn_folder + "cases.safetensors");
};

TEST_F(Layers, GivePyTorchsOutputs) { EXPECT_TRUE(test::is_close(logits(weights), cases->read("logits"), 1e-5)); }

TEST_F(Layers, CachedStepsFollowTheirAncestors) {
  Graph graph;
  const nn::Scope model(graph, weights);
  const Value position = graph.state("position", DType::i32, {4});
  // Each sequence moves down a row at each step, as a beam may.
  const Value row = unsqueeze(iota(graph, DType::i32, 4) - position + 4, 1);
  const nn::CacheIndex index = {position, remainder(row + iota(graph, DType::i32, 3), 4)};
  const Value sequence = remainder(squeeze(row, 1), 4);
  const auto entries = [&](const char* name) {
    const Value all = graph.constant(cases->read(name));
    return gather(reshape(all, {12, -1}), sequence * 3 + position);
  };
  const auto [q, k, v] = projected(model, squeeze(entries("ids"), 1));
  graph.output("found", nn::cached_attention(model / "own", q, k, v, nn_heads, index));
  graph.output("expected", entries("own"));
  graph.update(position, position + 1);

  Session session(compile(graph, Parameters(Device::open("cpu"), weights)));
  EXPECT_EQ(session.tensor("own.keys").type().shape, (Shape{4, nn_heads, 3, 4}));
  for (int step = 0; step < 3; ++step) {
    const NamedTensors outputs = session.run();
    EXPECT_TRUE(test::is_close(outputs.at("found"), outputs.at("expected"), 1e-5)) << step;
  }
}

TEST_F(Layers, RenamedTensorsAreTied) {
  const auto rename = [](const std::string& name) { return name == "out.weight" ? "table.weight" : name; };
  const nn::Scope model(Graph(), weights, {.dtype = DType::f16, .rename = rename});
  EXPECT_TRUE((model / "out").param("weight").is(model.param("table.weight", {nn::any_size, 8})));
  EXPECT_EQ(model.param("out.weight").type(), (TensorType{DType::f16, {7, 8}}));
  EXPECT_EQ(model.graph().nodes().size(), 1U);
  EXPECT_FALSE(model.contains("out.bias"));
}

TEST_F(Layers, ErrorsNameTheTensorOrTheLayer) {
  Graph graph;
  const nn::Scope model(graph, weights);
  const Value x = graph.input("x", DType::f32, {3, 8}), image = graph.input("image", DType::f32, {2, 4, 5, 8});
  PUMICE_EXPECT_ERROR(nn::linear(model / "k", x), "no tensor 'k.bias'");
  PUMICE_EXPECT_ERROR(nn::linear(model / "q", transpose(x, 0, 1)), "'q.weight' is f32[8, 8]", "[any, 3]");
  PUMICE_EXPECT_ERROR(nn::linear(model / "q", x, {.width = 5}), "'q.weight'", "[5, 8]");
  PUMICE_EXPECT_ERROR(nn::linear(model / "q", sum(x)), "layer 'q'", "no channels");
  PUMICE_EXPECT_ERROR(nn::layer_norm(model / "norm", Value()), "layer 'norm'", "empty");
  PUMICE_EXPECT_ERROR(nn::conv2d(model / "image" / 0, image), "'image.0.weight'", "[any, 4, any, any]");
  PUMICE_EXPECT_ERROR(nn::conv2d(model / "image" / 0, image, {.groups = 0}), "layer 'image.0'", "0 groups");
  PUMICE_EXPECT_ERROR(model.param("image.1.num_batches_tracked"), "i64", "floats");
  PUMICE_EXPECT_ERROR(nn::split_heads(unsqueeze(x, 0), 3), "among 3 heads");
  PUMICE_EXPECT_ERROR(nn::cross_attention(x, image, image), "3 rows", "2 entries");
  PUMICE_EXPECT_ERROR(nn::cross_attention(crop(x, 0, 0, 2), image, image, {.causal = true}), "causal");
  PUMICE_EXPECT_ERROR(nn::cached_attention(model, x, x, x, 2, {}), "ancestors");
  PUMICE_EXPECT_ERROR(nn::Scope(graph, nullptr), "no weights");
}

TEST_F(Layers, MergedAdaptersGivePeftsOutputs) {
  for (const char* name : {"lora", "lora_transposed"}) {
    EXPECT_TRUE(test::is_close(logits(nn::merge_lora(weights, nn_folder + name)), cases->read(name), 1e-5)) << name;
  }
}

TEST_F(Layers, FactorsBesideFrozenWeightsGivePeftsOutputs) {
  const std::shared_ptr<const WeightSource> adapter = open_safetensors(nn_folder + "lora/adapter_model.safetensors");
  const std::shared_ptr<const WeightSource> merged = nn::merge_lora(weights, nn_folder + "lora");
  NamedTensors frozen;
  for (const std::string& name : weights->names()) {
    frozen.set(name, (name == "q.weight" || name == "v.weight" ? weights : merged)->read(name));
  }
  const auto add_factors = [&](const nn::Scope& layer, const Value& x, const Value& y) {
    const std::string prefix = "base_model.model." + layer.path() + ".lora_";
    if (!adapter->contains(prefix + "A.weight")) return y;
    const auto factor = [&](const char* name) { return layer.graph().constant(adapter->read(prefix + name)); };
    return y + 1.5 * linear(linear(x, factor("A.weight")), factor("B.weight"));
  };
  EXPECT_TRUE(test::is_close(logits(weights_from(frozen), {.after_linear = add_factors}), cases->read("lora"), 1e-5));

  Graph graph;
  const nn::Scope model(graph, weights, {.after_linear = add_factors});
  const Value x = graph.constant(cases->read("own"));
  graph.output("joined", nn::joined_linear({model / "q", model / "v"}, x, 8));
  graph.output("apart", concat({nn::linear(model / "q", x), nn::linear(model / "v", x)}, -1));
  const NamedTensors outputs = Session(compile(graph, Parameters(test::reference_device(), weights))).run();
  EXPECT_TRUE(test::is_close(outputs.at("joined"), outputs.at("apart"), 1e-5));
}

TEST_F(Layers, AnAdapterThatMayChangeTheAnswersIsNamed) {
  const test::Scratch adapter;
  const auto merge = [&](const std::string& module, const char* part, const nn::LoraOptions& options = {}) {
    const std::string prefix = "base_model.model." + module + ".lora_";
    const bool is_embedding = part == std::string("embedding");
    save_safetensors(adapter.path("adapter_model.safetensors"),
                     {{prefix + (is_embedding ? "embedding_A" : "A.weight"), Tensor(DType::f32, {2, 8})},
                      {prefix + (is_embedding ? "embedding_B" : "B.weight"), Tensor(DType::f32, {8, 2})}});
    return nn::merge_lora(weights, adapter.folder(), options);
  };
  adapter.write("adapter_config.json", "{}");
  PUMICE_EXPECT_ERROR(merge("table", "embedding"), "table.lora_embedding_A", "may be tied");
  PUMICE_EXPECT_ERROR(merge("lm_head", "linear"), "may be tied");
  PUMICE_EXPECT_ERROR(merge("head", "linear"), "do not fit tensor 'head.weight'");
  PUMICE_EXPECT_ERROR(merge("inner.q", "linear"), "matches none");
  EXPECT_NO_THROW(merge("inner.q", "linear", {.rename = [](const std::string& name) { return name.substr(6); }}));

  adapter.write("adapter_config.json", R"({"new_method": true})");
  PUMICE_EXPECT_ERROR(merge("q", "linear"), "new_method");
  std::string notice;
  merge("q", "linear", {.on_notice = [&](const std::string& text) { notice = text; }});
  EXPECT_NE(notice.find("new_method"), std::string::npos);
}

TEST(ShapeCache, KeepsTheLatestSessionsAndExecutables) {
  std::vector<int> compiled;
  const auto counter = [&](int length) {
    Graph graph;
    const Value count = graph.state("count", DType::i32, {length});
    graph.update(count, count + 1);
    graph.output("runs", sum(count) / length);
    compiled.push_back(length);
    return compile(graph, test::reference_device());
  };
  nn::ShapeCache<int> cache(counter, {.executables = 3, .sessions = 2});
  std::vector<int> earlier_runs;
  for (const int length : {1, 2, 1, 3, 1, 2, 4, 3, 1}) {
    earlier_runs.push_back(cache.get(length).run().at("runs").to_vector<int>()[0]);
  }
  EXPECT_EQ(earlier_runs, (std::vector{0, 0, 1, 0, 2, 0, 0, 0, 0}));
  EXPECT_EQ(compiled, (std::vector{1, 2, 3, 4, 1}));
  EXPECT_TRUE(cache.is_compiled(4));
  EXPECT_FALSE(cache.is_compiled(2));

  EXPECT_THROW(cache.get(-1), Error);
  EXPECT_FALSE(cache.is_compiled(-1));
  EXPECT_EQ(cache.get(1).run().at("runs").to_vector<int>()[0], 1);
  PUMICE_EXPECT_ERROR(nn::ShapeCache<int>(counter, {.sessions = 0}), "at least 1");
}

}  // namespace
}  // namespace pumice
