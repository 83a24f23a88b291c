// pumice-whisper: speech to text with OpenAI's Whisper.

#include <fmt/ranges.h>
#include <pumice/hub.h>

#include <cstdio>
#include <filesystem>
#include <optional>
#include <utility>

#include "common/device_flags.h"
#include "common/progress.h"
#include "common/terminal.h"
#include "whisper/audio.h"
#include "whisper/transcriber.h"

namespace pumice::whisper {
namespace {

constexpr const char* whisper_examples = R"(Examples:
  pumice-whisper --model openai/whisper-base talk.mp3
  pumice-whisper --model openai/whisper-base --language de --beams 5 --json calls/*.wav)";

std::string checkpoint_folder(const std::string& name) {
  if (std::filesystem::is_directory(name)) return name;
  if (name.find('/') == std::string::npos || name.find_first_of("./~") == 0 || std::filesystem::exists(name)) {
    throw Error(ErrorKind::invalid_file, name + ": no such folder, and not a hub name such as openai/whisper-base");
  }
  std::optional<cli::ProgressBar> bar;
  const auto show_weights = [&](const hub::Progress& progress) {
    if (!progress.file.ends_with(".safetensors") || progress.total_bytes == 0) return true;
    const double done = static_cast<double>(progress.done_bytes) / 1e6;
    if (!bar) bar.emplace("MB", static_cast<double>(progress.total_bytes) / 1e6, done);
    bar->show(done);
    if (progress.done_bytes == progress.total_bytes) bar.reset();
    return true;
  };
  const hub::Files files = {.required = {"config.json"},
                            .optional = {"generation_config.json", "tokenizer.json", "tokenizer_config.json",
                                         "vocab.json", "merges.txt", "added_tokens.json"},
                            .weights = true};
  return hub::download(name, files, {show_weights, [](const std::string& text) { cli::note(printable(text)); }});
}

/// Under --precision auto, the first window that overflows f16 moves the model to f32 for good.
class WideningTranscriber {
 public:
  WideningTranscriber(const std::string& folder, const Device& device, const Options& options)
      : folder_(folder), device_(device), options_(options), transcriber_(folder, device, options) {}

  const Transcriber& current() const { return transcriber_; }

  void transcribe(std::span<const float> samples, Transcript& transcript) {
    cli::DeviceFlags flags;
    flags.precision = options_.precision;
    cli::widening_on_overflow(flags, [&](Precision precision) {
      if (std::exchange(options_.precision, precision) != precision) transcriber_ = {folder_, device_, options_};
      transcriber_.transcribe(samples, transcript);
    });
  }

 private:
  std::string folder_;
  Device device_;
  Options options_;
  Transcriber transcriber_;
};

/// A file that fails keeps its line, so that line i is always file i's.
bool print_transcript(WideningTranscriber& transcriber, const std::string& path, bool as_json) {
  Transcript transcript;
  std::string loss;
  try {
    loss = read_windows(path, transcriber.current().window_samples(),
                        [&](std::span<const float> samples) { transcriber.transcribe(samples, transcript); });
  } catch (const Error& error) {
    // Values that are not finite may be one recording's doing.
    if (error.kind() != ErrorKind::invalid_file && error.kind() != ErrorKind::unsupported) throw;
    cli::note(printable(path + ": " + error.what()));
    if (as_json) fmt::print(R"({{"audio": {}, "error": {}}})", json_string(path), json_string(error.what()));
    fmt::print("\n");
    return false;
  }
  if (!loss.empty()) cli::note(printable(path) + ": " + loss);
  if (transcript.truncated) cli::note(printable(path) + ": a window reached the token limit, and may lack words");
  const std::string text = transcriber.current().text(transcript.tokens);
  if (as_json) {
    fmt::print("{{\"audio\": {}, \"text\": {}, \"tokens\": [{}]}}\n", json_string(path), json_string(text),
               fmt::join(transcript.tokens, ", "));
  } else {
    fmt::print("{}\n", printable(text));
  }
  return true;
}

int transcribe_files(int argc, char** argv) {
  cli::CommandLine command_line("pumice-whisper", "Transcribes speech with Whisper: one line a file.",
                                whisper_examples);
  std::vector<std::string> files;
  std::string model, language;
  int beams = 1;
  bool as_json = false;
  command_line.arguments("AUDIO", files, "WAV, FLAC, MP3, Ogg and more, at any rate");
  command_line.option("--model", "DIR|ID", model, "A checkpoint folder, or a name on the hub");
  command_line.option("--language", "CODE", language, "The language that is spoken (default en)");
  command_line.option("--beams", "N", beams, 1, 64, "The width of the search (default 1: greedy)");
  command_line.flag("--json", as_json, "Print objects with audio, text and tokens");
  cli::DeviceFlags flags;
  cli::add_device_flags(command_line, flags);
  if (!command_line.parse(argc, argv)) return 0;
  if (flags.list_devices) {
    cli::print_devices();
    return 0;
  }
  if (model.empty()) throw cli::UsageError("name a model, as with --model openai/whisper-base");
  if (files.empty()) throw cli::UsageError("name at least one recording");

  const std::string folder = checkpoint_folder(model);
  const Device device = cli::open_device(flags);
  WideningTranscriber transcriber(folder, device, {language.empty() ? "en" : language, beams, flags.precision});
  if (const std::string& tuned = transcriber.current().config().language; language.empty() && !tuned.empty()) {
    cli::note("the checkpoint names the language '" + printable(tuned) + "', but without --language it is en");
  }
  bool all_worked = true;
  for (const std::string& path : files) {
    all_worked = print_transcript(transcriber, path, as_json) && all_worked;
    if (std::fflush(stdout) != 0) throw Error(ErrorKind::invalid_file, "cannot write to standard output");
  }
  cli::finish_profile(flags, device);
  return all_worked ? 0 : 1;
}

}  // namespace
}  // namespace pumice::whisper

int main(int argc, char** argv) {
  return pumice::cli::run_main("pumice-whisper", [&] { return pumice::whisper::transcribe_files(argc, argv); });
}
