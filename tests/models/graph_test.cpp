// The graphs against transformers, on a small random model in which every term matters.

#include <cstring>

#include "models/cases.h"
#include "models/florence2/engine.h"
#include "models/on_each_device.h"
#include "models/scratch_checkpoint.h"
#include "support/tensors.h"

namespace pumice::florence2 {
namespace {

double tolerance_of(Precision precision) { return precision == Precision::f32 ? 1e-4 : 1e-2; }

class Florence2Graphs : public OnEachDevice {
 protected:
  /// The two that every device runs are a batch of 64x64 and a non-square image.
  std::vector<std::string> case_names() const {
    if (is_slow()) return {"square", "wide"};
    return {"square", "wide", "odd", "windows"};
  }

  static std::vector<Precision> precisions() {
    if (runs_f32(GetParam())) return {Precision::f32, Precision::f16};
    return {Precision::f16};
  }

  Tensor expected(const std::string& name, const std::string& tensor) const { return cases->read(name + "." + tensor); }

  int size(const std::string& name, const std::string& tensor, int axis) const {
    return static_cast<int>(expected(name, tensor).shape()[axis]);
  }

  /// Runs `build`'s graph for each case and precision, on the tensors that are named as its inputs.
  void expect_transformers(const std::function<Graph(const std::string& name)>& build) {
    const Parameters parameters(device(), weights);
    for (const std::string& name : case_names()) {
      const Graph graph = build(name);
      NamedTensors inputs;
      for (const NamedValue& input : graph.inputs()) inputs.set(input.name, expected(name, input.name));
      const std::string output = graph.outputs().at(0).name;
      for (const Precision precision : precisions()) {
        const Tensor found = Session(compile(graph, parameters, {.precision = precision})).run(inputs).at(output);
        EXPECT_LT(test::relative_error(found, expected(name, output)), tolerance_of(precision))
            << name << " in " << to_string(precision);
      }
    }
  }

  const Config config = load_config(random_model);
  const std::shared_ptr<const WeightSource> weights = open_weights(random_model);
  const std::shared_ptr<const WeightSource> cases = open_safetensors(data_folder + "random_cases.safetensors");
};

Tensor first_entry(const Tensor& batch) {
  return Tensor::wrap({batch.dtype(), Shape(batch.shape().begin() + 1, batch.shape().end())}, batch.data(),
                      std::make_shared<Tensor>(batch));
}

TEST_P(Florence2Graphs, Vision) {
  expect_transformers([&](const std::string& name) {
    return vision_graph(config, *weights, size(name, "pixel", 0), {size(name, "pixel", 3), size(name, "pixel", 2)});
  });
}

TEST_P(Florence2Graphs, Encoder) {
  expect_transformers([&](const std::string& name) {
    return encoder_graph(config, *weights, size(name, "inputs_embeds", 0), size(name, "inputs_embeds", 1));
  });
}

TEST_P(Florence2Graphs, Decoder) {
  expect_transformers([&](const std::string& name) {
    return decoder_graph(config, *weights, size(name, "hidden", 0), size(name, "hidden", 1),
                         size(name, "encoder_hidden", 1));
  });
}

TEST_P(Florence2Graphs, CachedStepsGiveTheWholeSequencesLogitsTwiceAlike) {
  for (const std::string& name : is_slow() ? std::vector<std::string>{"square"} : case_names()) {
    const Tensor pixels = first_entry(expected(name, "pixel"));
    for (const Precision precision : precisions()) {
      Engine engine(config, weights, device(),
                    {.precision = precision, .image_size = Size{size(name, "pixel", 3), size(name, "pixel", 2)}});
      const auto logits = [&] {
        return engine.forced_logits({engine.encode_images({&pixels, 1}, PixelForm::normalised)[0],
                                     first_entry(expected(name, "prompt_ids")).to_vector<int>()},
                                    first_entry(expected(name, "decoder_ids")).to_vector<int>());
      };
      const Tensor found = logits();
      EXPECT_LT(test::relative_error(found, first_entry(expected(name, "logits"))), tolerance_of(precision))
          << name << " in " << to_string(precision);
      EXPECT_EQ(std::memcmp(found.data(), logits().data(), found.bytes()), 0);
    }
  }
}

PUMICE_TEST_ON_DEVICES(Florence2Graphs, model_devices());

TEST(GraphBuilders, RejectSizesThatTheCheckpointCannotTake) {
  const Config config = load_config(random_model);
  const std::shared_ptr<const WeightSource> weights = open_weights(random_model);
  const auto invalid = [](const std::string& part, const std::function<void()>& run) {
    return throws_error(ErrorKind::invalid_argument, part, run);
  };
  EXPECT_TRUE(invalid("must be positive", [&] { vision_graph(config, *weights, 0, {64, 64}); }));
  EXPECT_TRUE(invalid("at most 1600", [&] { vision_graph(config, *weights, 1, {64, 1601}); }));
  EXPECT_TRUE(invalid("positions for 128", [&] { encoder_graph(config, *weights, 1, 129); }));
  EXPECT_TRUE(invalid("encoder_hidden", [&] { decoder_graph(config, *weights, 1, 4, 0); }));
  EXPECT_TRUE(invalid("config", [&] { encoder_graph(Config(), *weights, 1, 4); }));
}

// transformers scales the table's rows as it looks them up, so scaling the table itself must give the same logits.
TEST(GraphBuilders, ScaleEmbeddingAppliesToTextTokensAlone) {
  const std::string name = "model.language_model.shared.weight";
  const Tensor table = tensors_in(random_model).at(name);
  std::vector<float> values = table.to_vector<float>();
  for (float& value : values) value /= 8;  // The text width is 64.
  NamedTensors tensors = tensors_in(random_model);
  tensors.set(name, Tensor(table.shape(), values));
  tensors.set("lm_head.weight", table);
  Config config = load_config(random_model);
  config.scale_embedding = true;

  const NamedTensors cases = tensors_in(data_folder + "random_cases.safetensors");
  const Tensor pixels = first_entry(cases.at("square.pixel"));
  Engine engine(config, weights_from(tensors), Device::open("cpu"), {});
  const Tensor logits = engine.forced_logits({engine.encode_images({&pixels, 1}, PixelForm::normalised)[0],
                                              first_entry(cases.at("square.prompt_ids")).to_vector<int>()},
                                             first_entry(cases.at("square.decoder_ids")).to_vector<int>());
  EXPECT_LT(test::relative_error(logits, first_entry(cases.at("square.logits"))), 1e-4);
}

}  // namespace
}  // namespace pumice::florence2
