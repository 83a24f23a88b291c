#include "models/scratch_checkpoint.h"

#include <fstream>
#include <sstream>

#include "models/cases.h"

namespace pumice::florence2 {
namespace {

bool replace_first(std::string& text, const std::string& from, const std::string& to) {
  const std::size_t at = text.find(from);
  if (at != std::string::npos) text.replace(at, from.size(), to);
  return at != std::string::npos;
}

Tensor swapped_axes(const Tensor& matrix) {
  const std::int64_t rows = matrix.shape()[0], columns = matrix.shape()[1];
  const std::vector<float> values = matrix.to_vector<float>();
  std::vector<float> swapped;
  for (std::int64_t column = 0; column < columns; ++column) {
    for (std::int64_t row = 0; row < rows; ++row) swapped.push_back(values[row * columns + column]);
  }
  return Tensor({columns, rows}, swapped).to(matrix.dtype());
}

}  // namespace

ScratchCheckpoint::ScratchCheckpoint(const std::string& original) {
  std::string pattern = testing::TempDir() + "pumice-checkpoint-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot create " + pattern);
  folder_ = pattern;
  std::filesystem::copy(original, folder_);
}

ScratchCheckpoint::~ScratchCheckpoint() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

void ScratchCheckpoint::write(const std::string& file, const std::string& contents) const {
  remove(file);  // The original may be read-only.
  std::ofstream(path(file)) << contents;
}

void ScratchCheckpoint::remove(const std::string& file) const { std::filesystem::remove(path(file)); }

void ScratchCheckpoint::edit(const std::string& file, const std::string& from, const std::string& to) const {
  std::string contents = contents_of(path(file));
  EXPECT_TRUE(replace_first(contents, from, to)) << file << " has no " << from;
  write(file, contents);
}

void ScratchCheckpoint::save(const NamedTensors& tensors, const std::string& file) const {
  save_safetensors(path(file), tensors);
}

std::string contents_of(const std::string& path) { return (std::ostringstream() << std::ifstream(path).rdbuf()).str(); }

NamedTensors tensors_in(const std::string& path, const std::string& except) {
  const std::shared_ptr<const WeightSource> source = open_safetensors(path);
  NamedTensors tensors;
  for (const std::string& name : source->names()) {
    if (name != except) tensors.set(name, source->read(name));
  }
  return tensors;
}

NamedTensors wrapped_tensors(const std::string& path, const std::string& start, const std::string& wrapper) {
  NamedTensors tensors;
  for (auto [name, tensor] : tensors_in(path)) {
    replace_first(name, start, start + wrapper);
    tensors.set(name, tensor);
  }
  return tensors;
}

// Written apart from the library's table, so that a slip in one shows against the other.
std::string as_microsoft_calls_it(std::string name) {
  if (name.starts_with("lm_head")) return "language_model." + name;
  if (replace_first(name, "model.language_model.", "language_model.model.")) return name;
  if (replace_first(name, "model.multi_modal_projector.", "")) {
    replace_first(name, "image_projection.weight", "image_projection");
    replace_first(name, "image_position_embed", "image_pos_embed");
    return name;
  }
  replace_first(name, "model.vision_tower", "vision_tower");
  if (name.starts_with("vision_tower.convs.")) {
    replace_first(name, ".conv.", ".proj.");
    return name;
  }
  const std::string attention = name.find("spatial_block") != std::string::npos ? "window_attn" : "channel_attn";
  replace_first(name, attention + ".", attention + ".fn.");
  replace_first(name, "ffn.fc", "ffn.fn.net.fc");
  replace_first(name, "norm1", attention + ".norm");
  replace_first(name, "norm2", "ffn.norm");
  replace_first(name, "conv1.", "conv1.fn.dw.");
  replace_first(name, "conv2.", "conv2.fn.dw.");
  return name;
}

void convert_to_microsoft(const ScratchCheckpoint& checkpoint) {
  NamedTensors tensors;
  for (const auto& [name, tensor] : tensors_in(checkpoint.folder())) {
    const std::string renamed = as_microsoft_calls_it(name);
    tensors.set(renamed, renamed == "image_projection" ? swapped_axes(tensor) : tensor);
  }
  const std::int64_t vocabulary = tensors.at("language_model.model.shared.weight").shape()[0];
  tensors.set("language_model.final_logits_bias", Tensor(DType::f16, {1, vocabulary}));
  checkpoint.save(tensors);

  checkpoint.edit("config.json", R"("embed_dim")", R"("dim_embed")");
  checkpoint.edit("config.json", R"("model_type": "florence2")", R"("model_type": "anything")");
  checkpoint.edit("config.json", R"("d_model")",
                  R"("no_repeat_ngram_size": 3, "early_stopping": true, "forced_bos_token_id": 0, "d_model")");
  checkpoint.write("generation_config.json", R"({"num_beams": 3})");
  checkpoint.remove("processor_config.json");
  checkpoint.write("preprocessor_config.json", R"({"size": {"height": 192, "width": 192},
      "image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]})");
}

}  // namespace pumice::florence2
