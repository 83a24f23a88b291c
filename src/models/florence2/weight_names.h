#pragma once

// The graphs name weights as transformers does, without its leading "model.". This finds them in either layout.

#include <pumice/nn.h>

#include <string>

namespace pumice::florence2 {

inline constexpr const char* shared_table_name = "language_model.shared.weight";
inline constexpr const char* encoder_table_name = "language_model.encoder.embed_tokens.weight";
inline constexpr const char* decoder_table_name = "language_model.decoder.embed_tokens.weight";
inline constexpr const char* head_name = "lm_head.weight";
inline constexpr const char* logit_bias_name = "final_logits_bias";
inline constexpr const char* projection_name = "multi_modal_projector.image_projection.weight";

bool is_token_table(const std::string& name);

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
  /// As `stored`, but a token table that is not stored apart has the name of the one that is.
  std::string stored_or_tied(const std::string& name) const;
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

/// The root of the model's layers, under our names. It sets `options.rename`, and `weights` must outlive it.
PUMICE_API nn::Scope model_scope(const Graph& graph, const WeightSource& weights, nn::ScopeOptions options = {});

}  // namespace pumice::florence2
