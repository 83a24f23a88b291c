#pragma once

#include <pumice/generate.h>
#include <pumice/tokenizer.h>

#include <optional>
#include <span>

#include "whisper/config.h"

namespace pumice::whisper {

struct Options {
  std::string language = "en";
  int beams = 1;
  Precision precision = Precision::automatic;
};

struct Transcript {
  std::vector<int> tokens = {};  ///< Without the prompt and the end token, as transformers' `generate` gives them.
  bool truncated = false;        ///< Whether a window reached the token limit.
};

/// Three sessions in a chain: samples to a spectrogram, that to keys and values, and those to tokens.
class Transcriber {
 public:
  Transcriber(const std::string& folder, const Device& device, const Options& options);

  const Config& config() const { return config_; }
  std::size_t window_samples() const { return window_samples_; }
  /// Adds the words of one window: at most `window_samples`, at `sample_rate`.
  void transcribe(std::span<const float> samples, Transcript& transcript);
  /// Trimmed, and without special tokens.
  std::string text(std::vector<int> tokens) const;

 private:
  Config config_;
  Tokenizer tokenizer_;
  generate::Request request_;
  std::size_t window_samples_ = 0;
  std::optional<Session> spectrogram_, encoder_;
  std::optional<generate::Generator> generator_;
};

}  // namespace pumice::whisper
