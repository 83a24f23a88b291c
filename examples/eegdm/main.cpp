// pumice-eegdm: runs EEGDM's backbone, its classifier or its sampler.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cmath>

#include <pumice/nn.h>
#include <pumice/pumice.h>

#include "common/device_flags.h"
#include "common/terminal.h"
#include "eegdm/eegdm.h"

namespace pumice::eegdm {
namespace {

constexpr const char* eegdm_examples = R"(Examples:
  pumice-eegdm predict --weights backbone.safetensors --step 10 --output v.npy noisy.npy
  pumice-eegdm classify --weights classifier.safetensors events.npy
  pumice-eegdm sample --seeded-weights --count 4 --seed 7 --output samples.npy

No trained weights come with Pumice. The networks are checked against PyTorch with the seeded ones.)";

constexpr std::array event_names{"SPSW", "GPED", "PLED", "EYEM", "ARTF", "BCKG"};
constexpr int largest_batch = 16;

struct Request {
  std::string action, input, weights, output;
  bool seeded = false;
  int step = -1, count = 1, length = published_length, seed = 0;
};

void check_request(const Request& request) {
  const bool samples = request.action == "sample";
  if (!samples && request.action != "predict" && request.action != "classify") {
    throw cli::UsageError("start with predict, classify or sample");
  }
  if (samples != request.input.empty())
    throw cli::UsageError(request.action + (samples ? " reads no signal" : " needs one .npy file"));
  if (request.weights.empty() != request.seeded)
    throw cli::UsageError("give either --weights FILE or --seeded-weights");
  if ((request.action == "predict") != (request.step >= 0))
    throw cli::UsageError("--step goes with predict, which needs it");
  if (request.action != "classify" && request.output.empty())
    throw cli::UsageError(request.action + " needs --output FILE.npy");
}

Tensor load_signals(const Request& request, std::int64_t channels) {
  Tensor signals = load_npy(request.input).to(DType::f32);
  const auto reject = [&](const std::string& reason) {
    return Error(ErrorKind::invalid_file, request.input + ": " + reason);
  };
  const Shape& shape = signals.shape();
  const bool any_length = request.action == "predict";
  if (shape.size() != 3 || shape[1] != channels || signals.elements() == 0 ||
      !(any_length || shape[2] == published_length)) {
    throw reject(fmt::format("the shape must be [B, {}, {}], but is {}", channels,
                             any_length ? "L" : std::to_string(published_length), to_string(shape)));
  }
  if (!std::ranges::all_of(signals.values<float>(), [](float sample) { return std::isfinite(sample); })) {
    throw reject("a sample is NaN or infinite");
  }
  return signals;
}

/// A batch at a time, so that the device's memory does not grow with the file.
Tensor run_on_signals(const Request& request, const Tensor& signals, const Weights& weights,
                      const Parameters& parameters, Precision precision) {
  const bool predicts = request.action == "predict";
  const std::int64_t total = signals.shape()[0], channels = signals.shape()[1], length = signals.shape()[2];
  const auto compile_for = [&](std::int64_t batch) {
    return compile((predicts ? build_predictor : build_classifier)(weights, batch, length), parameters,
                   {.precision = precision});
  };
  nn::ShapeCache<std::int64_t> sessions(compile_for, {.sessions = 1});
  std::vector<float> results;
  Shape shape;
  for (std::int64_t first = 0; first < total; first += largest_batch) {
    const std::int64_t batch = std::min<std::int64_t>(largest_batch, total - first);
    const auto samples = signals.values<float>().subspan(first * channels * length, batch * channels * length);
    NamedTensors inputs{
        {"signal", Tensor({batch, channels, length}, std::vector<float>(samples.begin(), samples.end()))}};
    if (predicts) inputs.set("step", Tensor({}, std::vector<std::int32_t>{request.step}));
    const Tensor result = sessions.get(batch).run(inputs).at(predicts ? "prediction" : "logits");
    results.insert(results.end(), result.values<float>().begin(), result.values<float>().end());
    shape = result.shape();
  }
  shape[0] = total;
  return Tensor(shape, results);
}

Tensor draw_samples(const Request& request, const Weights& weights, const Parameters& parameters, Precision precision) {
  Session session(compile(build_sampler(weights, request.count, request.length), parameters, {.precision = precision}));
  session.tensor("seed").write(Tensor({}, std::vector<std::int32_t>{request.seed}));
  session.submit(sampler_runs);
  session.wait();
  return session.tensor("signal").read();
}

/// By number, for a classifier of other events than TUEV's six.
void print_events(const Tensor& logits) {
  const std::int64_t classes = logits.shape()[1];
  for (std::int64_t start = 0; start < logits.elements(); start += classes) {
    const auto row = logits.values<float>().subspan(start, classes);
    const auto best = std::ranges::max_element(row) - row.begin();
    fmt::print("{}\n", classes == std::ssize(event_names) ? event_names[best] : std::to_string(best));
  }
}

int run_eegdm(int argc, char** argv) {
  cli::CommandLine command_line("pumice-eegdm", "Denoises, classifies or generates EEG with EEGDM.", eegdm_examples);
  std::vector<std::string> words;
  Request request;
  command_line.arguments("ACTION X.npy", words, "predict or classify, and signals [B, 22, L]; or sample");
  command_line.option("--weights", "FILE", request.weights, "a .safetensors file");
  command_line.flag("--seeded-weights", request.seeded, "use untrained weights instead");
  command_line.option("--output", "FILE.npy", request.output,
                      "write the prediction, logits or samples; - is standard output");
  command_line.option("--step", "T", request.step, 0, diffusion_steps - 1, "predict: the diffusion step");
  command_line.option("--count", "N", request.count, 1, 4 * largest_batch, "sample: how many signals (default 1)");
  command_line.option("--length", "L", request.length, 1, 1 << 16, "sample: their length (default 1000)");
  command_line.option("--seed", "N", request.seed, 0, INT_MAX, "sample: decides the noise (default 0)");
  cli::DeviceFlags flags;
  cli::add_device_flags(command_line, flags);
  if (!command_line.parse(argc, argv)) return 0;
  if (flags.list_devices) {
    cli::print_devices();
    return 0;
  }
  if (words.size() > 2) throw cli::UsageError("name one action, and at most one .npy file");
  words.resize(2);
  request.action = words[0];
  request.input = words[1];
  check_request(request);

  const Weights weights = request.seeded ? weights_from(seeded_weights()) : open_safetensors(request.weights);
  if (request.seeded) cli::note("the weights are untrained, so the results mean nothing");
  const bool samples = request.action == "sample";
  const Tensor signals = samples ? Tensor() : load_signals(request, channel_count(weights));
  const Parameters parameters(cli::open_device(flags), weights);
  Tensor result;
  cli::widening_on_overflow(flags, [&](Precision precision) {
    result = samples ? draw_samples(request, weights, parameters, precision)
                     : run_on_signals(request, signals, weights, parameters, precision);
  });
  if (!request.output.empty()) save_npy(request.output == "-" ? cli::standard_output_path : request.output, result);
  if (request.action == "classify" && request.output != "-") print_events(result);
  cli::finish_profile(flags, parameters.device());
  return 0;
}

}  // namespace
}  // namespace pumice::eegdm

int main(int argc, char** argv) {
  return pumice::cli::run_main("pumice-eegdm", [&] { return pumice::eegdm::run_eegdm(argc, argv); });
}
