#pragma once

// The graphs name weights as transformers does, without its leading "model.". This finds them in either layout.

#include <pumice/weights.h>

#include <string>

namespace pumice::florence2 {

inline constexpr const char* shared_table_name = "language_model.shared.weight";
inline constexpr const char* encoder_table_name = "language_model.encoder.embed_tokens.weight";
inline constexpr const char* decoder_table_name = "language_model.decoder.embed_tokens.weight";
inline constexpr const char* head_name = "lm_head.weight";
inline constexpr const char* logit_bias_name = "final_logits_bias";
inline constexpr const char* projection_name = "multi_modal_projector.image_projection.weight";

/// A name without the parts that `torch.compile` and the parallel wrappers add, such as "_orig_mod." and "module.".
std::string unwrapped_name(const std::string& name);
/// `source` with each name unwrapped.
std::shared_ptr<const WeightSource> unwrapped(std::shared_ptr<const WeightSource> source);

/// Our name for a tensor of a checkpoint in either layout.
PUMICE_API std::string plain_name(const std::string& stored);
/// Microsoft's name for one of ours.
PUMICE_API std::string microsoft_name(const std::string& name);

class WeightNames {
 public:
  /// `source` must outlive this.
  explicit WeightNames(const WeightSource& source);

  bool is_microsoft() const { return microsoft_; }
  /// What the checkpoint would call the tensor, whether or not it has it.
  std::string stored(const std::string& name) const;
  bool contains(const std::string& name) const { return source_.contains(stored(name)); }
  /// Throws an error that names a tensor that is missing.
  TensorType type(const std::string& name) const;
  /// The rows of a matrix whose height only the checkpoint knows.
  int rows(const std::string& name) const;

  /// Whichever of its four names the token table is stored under.
  std::string token_table() const;
  /// `name` if it is stored apart from the token table, else the table.
  std::string own_or_token_table(const std::string& name) const { return contains(name) ? name : token_table(); }

 private:
  const WeightSource& source_;
  bool microsoft_ = true;
};

}  // namespace pumice::florence2
