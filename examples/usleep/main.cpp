// pumice-usleep: scores each 30 seconds of an EEG and EOG recording with U-Sleep.

#include <fmt/core.h>

#include <algorithm>

#include <pumice/pumice.h>

#include "common/device_flags.h"
#include "common/terminal.h"
#include "usleep/network.h"
#include "usleep/recording.h"

namespace pumice::usleep {
namespace {

constexpr const char* usleep_examples = R"(Examples:
  pumice-usleep night.npy --weights usleep.safetensors --output stages.npy
  pumice-usleep night.npy --seeded-weights --device cpu

No trained weights come with Pumice. The network is checked against PyTorch with the seeded ones.)";

/// The likeliest stage of each epoch, one recording a line.
void print_stages(const Tensor& probabilities) {
  const float* scores = probabilities.values<float>().data();
  const std::int64_t epochs = probabilities.shape()[1];
  for (std::int64_t i = 1; i <= probabilities.shape()[0] * epochs; ++i, scores += stage_names.size()) {
    const char* stage = stage_names[std::max_element(scores, scores + stage_names.size()) - scores];
    fmt::print("{}{}", stage, i % epochs == 0 ? '\n' : ' ');
  }
}

int score_recordings(int argc, char** argv) {
  cli::CommandLine command_line("pumice-usleep", "Scores sleep stages with U-Sleep.", usleep_examples);
  std::vector<std::string> files;
  std::string weights_path, output_path;
  bool seeded = false;
  command_line.arguments("RECORDING.npy", files, "EEG and EOG at 128 Hz, as [2, L] or [N, 2, L]");
  command_line.option("--weights", "FILE", weights_path, "a .safetensors file");
  command_line.flag("--seeded-weights", seeded, "use untrained weights instead");
  command_line.option("--output", "FILE.npy", output_path,
                      "write the probabilities, [N, L / 3840, 5]; - is standard output");
  cli::DeviceFlags flags;
  cli::add_device_flags(command_line, flags);
  if (!command_line.parse(argc, argv)) return 0;
  if (flags.list_devices) {
    cli::print_devices();
    return 0;
  }
  if (files.size() != 1) throw cli::UsageError("name one recording");
  if (weights_path.empty() != seeded) throw cli::UsageError("give either --weights FILE or --seeded-weights");

  const Tensor signal = load_recordings(files[0]);
  const auto source = seeded ? weights_from(seeded_weights()) : open_safetensors(weights_path);
  if (seeded) cli::note("the weights are untrained, so the stages mean nothing");
  const Device device = cli::open_device(flags);
  const Graph network = build_network(signal.shape()[0], signal.shape()[2] / epoch_samples);
  Tensor probabilities;
  cli::widening_on_overflow(flags, [&](Precision precision) {
    Session session(compile(network, Parameters(device, source), {.precision = precision}));
    probabilities = session.run({{"signal", signal}}).at("probabilities");
  });
  if (!output_path.empty()) save_npy(output_path == "-" ? cli::standard_output_path : output_path, probabilities);
  if (output_path != "-") print_stages(probabilities);
  cli::finish_profile(flags, device);
  return 0;
}

}  // namespace
}  // namespace pumice::usleep

int main(int argc, char** argv) {
  return pumice::cli::run_main("pumice-usleep", [&] { return pumice::usleep::score_recordings(argc, argv); });
}
