// The U-Sleep example against PyTorch. tools/ops/make_usleep.py makes the fixture.

#include <cmath>
#include <cstdlib>
#include <filesystem>

#include <pumice/pumice.h>

#include "common/seeded.h"
#include "support/devices.h"
#include "support/errors.h"
#include "support/scratch.h"
#include "support/tensors.h"
#include "usleep/network.h"
#include "usleep/recording.h"

namespace pumice::test {
namespace {

std::string saved_night(const Scratch& files, const Tensor& recording) {
  save_npy(files.path("night.npy"), recording);
  return files.path("night.npy");
}

Tensor raw_recordings(std::int64_t count, std::int64_t epochs) {
  Tensor raw = seeded::tensor({count, 2, epochs * usleep::epoch_samples}, epochs, 80, 15);
  raw.mutable_values<float>()[1000] = 1e5;
  return raw;
}

Tensor pytorch_probabilities(std::int64_t count, std::int64_t epochs) {
  return open_safetensors("tests/data/ops/usleep.safetensors")
      ->read(std::to_string(count) + "x" + std::to_string(epochs));
}

class USleep : public DeviceTest {
 protected:
  static double error_against_pytorch(std::int64_t count, std::int64_t epochs, const CompileOptions& options) {
    const Tensor signal = usleep::load_recordings(saved_night(Scratch(), raw_recordings(count, epochs)));
    Session session(
        compile(usleep::build_network(count, epochs), Parameters(device(), usleep::seeded_weights()), options));
    return relative_error(session.run({{"signal", signal}}).at("probabilities"), pytorch_probabilities(count, epochs));
  }
};
PUMICE_TEST_ON_EVERY_DEVICE(USleep);

TEST_P(USleep, MatchesPyTorch) { EXPECT_LT(error_against_pytorch(2, 1, {}), 1e-5); }
TEST_P(USleep, MatchesPyTorchInF16) { EXPECT_LT(error_against_pytorch(2, 1, {.precision = Precision::f16}), 1e-2); }

TEST(USleepExample, HasThePublishedNumberOfParameters) {
  std::int64_t trainable = 0;
  for (const auto& [name, tensor] : usleep::seeded_weights()) {
    if (name.find("running_") == std::string::npos) trainable += tensor.elements();
  }
  EXPECT_EQ(trainable, 3'114'337);
}

TEST(USleepExample, GoesFromFilesToAFile) {
  const Scratch files;
  save_safetensors(files.path("weights.safetensors"), usleep::seeded_weights());
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "pumice-usleep";
  const std::string command = "'" + program.string() + "' --device cpu '" +
                              saved_night(files, raw_recordings(1, 5).reshaped({2, 19200})) + "' --weights '" +
                              files.path("weights.safetensors") + "' --output '" + files.path("stages.npy") + "'";
  ASSERT_EQ(std::system(command.c_str()), 0);
  EXPECT_LT(relative_error(load_npy(files.path("stages.npy")), pytorch_probabilities(1, 5)), 1e-5);
}

TEST(USleepExample, NamesWhatIsWrongWithARecording) {
  const Scratch files;
  PUMICE_EXPECT_ERROR(usleep::load_recordings(saved_night(files, Tensor(DType::f32, {2, 3000}))), "night.npy", "3840",
                      "[2, 3000]");
  PUMICE_EXPECT_ERROR(usleep::load_recordings(saved_night(files, Tensor(DType::f32, {3840, 2}))), "[2, L]",
                      "[3840, 2]");
  Tensor gap(DType::f32, {2, 3840});
  gap.mutable_values<float>()[7] = NAN;
  PUMICE_EXPECT_ERROR(usleep::load_recordings(saved_night(files, gap)), "night.npy", "NaN");
}

TEST(USleepExample, ClipsAroundZeroUnlessThatWouldFlattenTheChannel) {
  // Half of the samples lie 1 above the offset and half 1 below, so the interquartile range is 2.
  Tensor raw(DType::f32, {2, 3840});
  const std::span<float> samples = raw.mutable_values<float>();
  for (std::size_t i = 0; i < samples.size(); ++i) samples[i] = (i < 3840 ? 10.0F : 1000.0F) + (i % 2 == 0 ? 1 : -1);
  samples[0] = samples[3840] = 1e5;
  const Tensor signal = usleep::load_recordings(saved_night(Scratch(), raw));
  EXPECT_EQ(signal.values<float>()[0], (40 - 10) / 2);
  EXPECT_EQ(signal.values<float>()[3840], 20);
  EXPECT_EQ(signal.values<float>()[3841], -0.5F);
}

TEST(USleepExample, AFlatChannelStaysFinite) {
  const Tensor signal = usleep::load_recordings(saved_night(Scratch(), seeded::tensor({2, 3840}, 0, 0, 5)));
  EXPECT_TRUE(is_close(signal, Tensor(DType::f32, {1, 2, 3840}), 0));
}

}  // namespace
}  // namespace pumice::test
