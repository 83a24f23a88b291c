#include "whisper/transcriber.h"

#include <pumice/safetensors.h>

#include <algorithm>
#include <cstring>

#include "whisper/network.h"
#include "whisper/spectrogram.h"

namespace pumice::whisper {
namespace {

/// What follows the start token: the language and the task, unless the model knows only one, and "no timestamps".
std::vector<int> prompt_for(const Config& config, const Tokenizer& tokenizer, const std::string& language) {
  const auto special = [&](const std::string& name) {
    if (const auto token = tokenizer.find("<|" + name + "|>")) return *token;
    throw Error(ErrorKind::invalid_file, "the tokenizer has no <|" + name + "|>, so it is not Whisper's");
  };
  const int no_timestamps = special("notimestamps");
  if (!config.is_multilingual) {
    if (language == "en") return {no_timestamps};
    throw Error(ErrorKind::invalid_argument, "this model knows only English, not '" + language + "'");
  }
  // The languages lie between the start token and the tasks.
  const int token = tokenizer.find("<|" + language + "|>").value_or(0);
  if (token <= config.search.start_token || token >= special("translate")) {
    throw Error(ErrorKind::invalid_argument, "'" + language + "' is none of the model's language codes, such as de");
  }
  return {token, special("transcribe"), no_timestamps};
}

/// OpenAI trained in f16, and the checkpoints widen that to f32. A step on the CPU waits for its matrices to come from
/// memory, so those that f16 holds exactly go back to it. The arithmetic stays f32, and no result changes.
std::shared_ptr<const WeightSource> with_narrow_decoder(const WeightSource& source) {
  NamedTensors tensors;
  for (const std::string& name : source.names()) {
    Tensor tensor = source.read(name);
    if (name.starts_with("model.decoder.") && tensor.dtype() == DType::f32 && tensor.shape().size() == 2) {
      const Tensor half = tensor.to(DType::f16), back = half.to(DType::f32);
      if (tensor.bytes() > 0 && std::memcmp(back.data(), tensor.data(), tensor.bytes()) == 0) tensor = half;
    }
    tensors.set(name, tensor);
  }
  return weights_from(tensors);
}

}  // namespace

Transcriber::Transcriber(const std::string& folder, const Device& device, const Options& options)
    : config_(load_config(folder)),
      tokenizer_(folder),
      request_{.search = config_.search, .prefix = prompt_for(config_, tokenizer_, options.language)} {
  request_.search.beams = options.beams;
  // The graphs declare f16 themselves, so that the caches are f16 too. That leaves the compiler only int8 to apply.
  const bool is_explicit = options.precision == Precision::f32 || options.precision == Precision::f16;
  const bool is_half = (is_explicit ? options.precision : device.info().precision) == Precision::f16;
  const CompileOptions settings = {.precision =
                                       options.precision == Precision::int8 ? Precision::int8 : Precision::f32};

  std::shared_ptr<const WeightSource> weights = open_safetensors(folder);
  if (device.info().id == "cpu" && !is_half && settings.precision == Precision::f32)
    weights = with_narrow_decoder(*weights);
  const auto model = [&](const char* graph_name) {
    return nn::Scope(Graph(graph_name), weights, {.dtype = is_half ? DType::f16 : DType::f32});
  };
  const Graph encoder = encoder_graph(model("encoder"), config_.encoder_heads, config_.decoder_heads);
  const Graph step = step_graph(model("step"), encoder, config_.decoder_heads, request_.search);

  const Parameters parameters(device, weights);
  const Value heard = encoder.inputs()[0].value;
  spectrogram_.emplace(compile(spectrogram_graph(heard.dim(1), heard.dim(2)), device, {.precision = Precision::f32}));
  window_samples_ = spectrogram_->tensor("samples").type().elements();
  encoder_.emplace(compile(encoder, parameters, settings));
  generator_.emplace(compile(step, parameters, settings));
  encoder_->bind("spectrogram", spectrogram_->tensor("spectrogram"));
  for (const NamedValue& output : encoder.outputs())
    generator_->session().bind(output.name, encoder_->tensor(output.name));
}

void Transcriber::transcribe(std::span<const float> samples, Transcript& transcript) {
  if (samples.size() > window_samples_) throw Error(ErrorKind::invalid_argument, "the samples pass one window");
  Tensor padded(DType::f32, {static_cast<std::int64_t>(window_samples_)});
  std::ranges::copy(samples, padded.mutable_values<float>().begin());
  spectrogram_->tensor("samples").write(padded);
  spectrogram_->submit();
  encoder_->submit();
  generate::Sequence answer = generator_->run(request_);
  if (answer.tokens.back() == config_.search.end_token) answer.tokens.pop_back();
  transcript.tokens.insert(transcript.tokens.end(), answer.tokens.begin() + 1 + std::ssize(request_.prefix),
                           answer.tokens.end());
  transcript.truncated = transcript.truncated || answer.truncated;
}

std::string Transcriber::text(std::vector<int> tokens) const {
  // The end token is the first of the special ones.
  std::erase_if(tokens, [&](int token) { return token >= config_.search.end_token; });
  std::string text = tokenizer_.decode(tokens);
  text.erase(text.find_last_not_of(" \t\n\r") + 1);
  return text.erase(0, text.find_first_not_of(" \t\n\r"));
}

}  // namespace pumice::whisper
