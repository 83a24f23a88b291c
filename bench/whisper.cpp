// Whisper from samples in host memory to token ids. bench/peer_whisper.py is the peer, and writes the reference.

#include <fmt/core.h>

#include <pumice/safetensors.h>

#include "bench.h"
#include "common/command_line.h"
#include "whisper/audio.h"
#include "whisper/transcriber.h"

namespace pumice::bench {

void run_whisper(const Settings& settings) {
  if (settings.model.empty() || settings.reference.empty()) {
    throw cli::UsageError(
        "whisper needs --model DIR, and the --reference FILE that bench/peer_whisper.py wrote for it");
  }
  const std::shared_ptr<const WeightSource> reference = open_safetensors(settings.reference);
  whisper::Transcriber transcriber(settings.model, settings.device, {.precision = settings.precision});
  const Precision precision =
      settings.precision == Precision::automatic ? settings.device.info().precision : settings.precision;
  for (const std::string name : {"sentence", "passage"}) {
    const Tensor samples = reference->read(name + ".samples");
    whisper::Transcript transcript;
    const auto run = [&] { transcriber.transcribe(samples.values<float>(), transcript = {}); };
    const double ms = median_ms(run, settings.repeats_or(9, 3), 1);
    const bool is_same = transcript.tokens == reference->read(name + ".tokens").to_vector<int>();
    if (!is_same && precision == Precision::f32) {
      throw std::runtime_error("whisper: the tokens are not transformers': " + transcriber.text(transcript.tokens));
    }
    const std::string workload = fmt::format("whisper {}, {} s", name, samples.elements() / whisper::sample_rate);
    report(workload, ms, {{"tokens", static_cast<double>(transcript.tokens.size())}, {"same_tokens", is_same ? 1 : 0}});
    profile_once(settings, workload, run);
  }
}

}  // namespace pumice::bench
