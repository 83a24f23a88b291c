// The EEGDM example against PyTorch. tools/ops/make_eegdm.py makes the fixture.

#include "eegdm/eegdm.h"

#include <cstdlib>
#include <filesystem>

#include <pumice/pumice.h>

#include "common/seeded.h"
#include "support/devices.h"
#include "support/errors.h"
#include "support/scratch.h"
#include "support/tensors.h"

namespace pumice::test {
namespace {

constexpr eegdm::Sizes small_eegdm{.channels = 3, .width = 16, .modes = 4, .blocks = 3, .classifier_blocks = 2};

Tensor pytorch_eegdm(const std::string& name) {
  return open_safetensors("tests/data/ops/eegdm.safetensors")->read(name);
}

class Eegdm : public DeviceTest {
 protected:
  Session session_of(decltype(eegdm::build_sampler) build, Precision precision = Precision::f32) const {
    return Session(compile(build(weights, 2, 40), Parameters(device(), weights), {.precision = precision}));
  }
  static Tensor integer(std::int32_t value) { return Tensor({}, std::vector{value}); }

  eegdm::Weights weights = weights_from(eegdm::seeded_weights(small_eegdm));
  Tensor signal = seeded::tensor({2, 3, 40}, 1);
};
PUMICE_TEST_ON_DEVICES(Eegdm, one_tier_of_each_device());

TEST_P(Eegdm, PredictsAsPyTorch) {
  for (const Precision precision : {Precision::f32, Precision::f16}) {
    const NamedTensors outputs =
        session_of(eegdm::build_predictor, precision).run({{"signal", signal}, {"step", integer(37)}});
    EXPECT_LT(relative_error(outputs.at("prediction"), pytorch_eegdm("prediction")),
              precision == Precision::f32 ? 1e-5 : 1e-2);
  }
}

TEST_P(Eegdm, ClassifiesAsPyTorch) {
  const Tensor logits = session_of(eegdm::build_classifier).run({{"signal", signal}}).at("logits");
  EXPECT_LT(relative_error(logits, pytorch_eegdm("logits")), 1e-5);
}

TEST_P(Eegdm, SamplesAsDiffusers) {
  Session session = session_of(eegdm::build_sampler);
  session.tensor("seed").write(integer(7));
  session.submit(eegdm::sampler_runs);
  session.wait();
  EXPECT_LT(relative_error(session.tensor("signal").read(), pytorch_eegdm("sample")), 1e-4);
  EXPECT_TRUE(is_close(session.tensor("runs").read(), integer(0), 0));
}

TEST(EegdmExample, HasThePublishedNumbersOfParameters) {
  std::int64_t backbone = 0, classifier = 0;
  for (const auto& [name, tensor] : eegdm::seeded_weights()) {
    (name.starts_with("extractor.") ? backbone : classifier) += tensor.elements();
  }
  EXPECT_EQ(backbone, 5'931'649);
  EXPECT_EQ(classifier, 6'898'950);
}

TEST(EegdmExample, TakesABackboneAloneButDoesNotClassifyWithIt) {
  NamedTensors backbone;
  for (const auto& [name, tensor] : eegdm::seeded_weights(small_eegdm)) {
    if (const std::string prefix = "extractor.model."; name.starts_with(prefix))
      backbone.set(name.substr(prefix.size()), tensor);
  }
  EXPECT_EQ(eegdm::build_predictor(weights_from(backbone), 1, 7).outputs()[0].value.shape(), (Shape{1, 3, 7}));
  PUMICE_EXPECT_ERROR(eegdm::build_classifier(weights_from(backbone), 1, 10), "decoder.cls_token");
}

TEST(EegdmExample, ClassifiesAFileInBatchesWithTheAveragedWeights) {
  const Scratch files;
  NamedTensors checkpoint;
  for (const auto& [name, tensor] : eegdm::seeded_weights(small_eegdm)) {
    checkpoint.set("ema.ema_model." + name, tensor);
    checkpoint.set(name, Tensor(DType::f32, tensor.shape()));
  }
  save_safetensors(files.path("weights.safetensors"), checkpoint);
  save_npy(files.path("x.npy"), seeded::tensor({17, 3, 1000}, 2));
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "pumice-eegdm";
  const std::string command = "'" + program.string() + "' classify --device cpu '" + files.path("x.npy") +
                              "' --weights '" + files.path("weights.safetensors") + "' --output - > '" +
                              files.path("y.npy") + "'";
  ASSERT_EQ(std::system(command.c_str()), 0);
  EXPECT_LT(relative_error(load_npy(files.path("y.npy")), pytorch_eegdm("logits of 17")), 1e-5);
}

}  // namespace
}  // namespace pumice::test
