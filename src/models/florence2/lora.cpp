#include "models/florence2/lora.h"

#include <algorithm>

#include "core/check.h"
#include "models/florence2/weight_names.h"
#include "nn/adapter.h"

namespace pumice::florence2 {
namespace {

/// The tables that the prompt, the answer and the logits use. The encoder is given embeddings, so its own is idle.
constexpr const char* used_tables[] = {shared_table_name, decoder_table_name, head_name};

/// transformers' layout pads Microsoft's vocabulary to a multiple of this many rows.
constexpr int vocabulary_multiple = 64;

class MergedWeights final : public nn::AdaptedWeights {
 public:
  MergedWeights(std::shared_ptr<const WeightSource> base, std::shared_ptr<const WeightSource> adapter,
                const nn::LoraConfig& config, std::int64_t tokenizer_size)
      : AdaptedWeights(std::move(base), std::move(adapter)), names_(*base_) {
    for (const nn::AdapterTensor& tensor : adapter_tensors(config)) add_tensor(tensor, config);
    for (const char* name : used_tables) change_of(name, {});
    share_saved_tables();
    share_token_rows();
    resize_tables(tokenizer_size);
    for (auto& [name, change] : changes_) {
      complete(name, change, config, is_token_table(plain_name(name)) ? vocabulary_multiple : 1);
    }
    drop_repeated_tables();
    fit_logit_bias();
  }

 private:
  nn::StoredWeight in_base(const std::string& name) const { return {base_.get(), names_.stored_or_tied(name)}; }

  /// A tied table that changes becomes a tensor of its own, so the others stay as they were.
  Change& change_of(const std::string& name, const std::string& adapter_key) {
    const nn::StoredWeight start = in_base(name);
    if (is_token_table(name)) names_.rows(names_.own_or_token_table(name));  // Throws if it is missing or misshapen.
    require_in_base(start.key, adapter_key);
    return changes_.try_emplace(names_.stored(name), Change{{start}}).first->second;
  }

  Change& table(const std::string& name) { return changes_.at(names_.stored(name)); }
  bool are_tied(const std::string& first, const std::string& second) const {
    return same_contents(in_base(first), in_base(second));
  }

  void add_tensor(const nn::AdapterTensor& tensor, const nn::LoraConfig& config) {
    const std::string name = plain_name(tensor.target);
    Change& change = change_of(name, tensor.stored.key);
    add_to(change, tensor, config);
    // The two layouts store the projection as each other's transpose.
    if (tensor.kind != nn::AdapterTensor::Kind::whole) {
      if (name == projection_name && names_.is_microsoft()) change.transposes_product = true;
      return;
    }
    const Shape shape = tensor.stored.type().shape;
    if (name == projection_name && change.start == tensor.stored) {
      change.transposes_start = tensor.target != names_.stored(name) && nn::is_filled_matrix(shape);
    }
    if (!is_token_table(name)) return;
    if (!nn::is_filled_matrix(shape)) {
      fail(ErrorKind::invalid_file, "the adapter's tensor '{}' has shape {}, but should be a table", tensor.stored.key,
           to_string(shape));
    }
    if (!tensor.is_copy) saved_tables_[name] = tensor.stored;
  }

  /// PEFT loads a table that is no copy into the model's own parameter, and so into every table tied to it.
  void share_saved_tables() {
    for (const char* name : used_tables) {
      for (const auto& [saved_name, tensor] : saved_tables_) {
        if (table(name).start.source == base_.get() && are_tied(name, saved_name)) table(name).start = tensor;
      }
    }
  }

  /// The shared table's trained rows serve the tables tied to it, unless one of those trains other tokens.
  void share_token_rows() {
    const Change& shared = table(shared_table_name);
    const auto differs = [&](const Change& other) { return other.token_rows && other.tokens != shared.tokens; };
    if (!shared.token_rows || differs(table(decoder_table_name)) || differs(table(head_name))) return;
    for (const char* name : {decoder_table_name, head_name}) {
      if (!are_tied(name, shared_table_name)) continue;
      table(name).token_rows = shared.token_rows;
      table(name).tokens = shared.tokens;
    }
  }

  /// A vocabulary that was resized for training shows in the tables that were saved, or else only in its tokens.
  void resize_tables(std::int64_t tokenizer_size) {
    std::int64_t saved_rows = 0, needed_rows = tokenizer_size;
    for (const char* name : used_tables) {
      const Change& change = table(name);
      if (change.start.source != base_.get()) saved_rows = std::max(saved_rows, change.start.type().shape[0]);
      for (const int token : change.tokens) needed_rows = std::max<std::int64_t>(needed_rows, token + 1);
    }
    for (auto& [name, change] : changes_) {
      if (!is_token_table(plain_name(name))) continue;
      const std::int64_t stored = change.start.type().shape[0];
      const std::int64_t rows = saved_rows > 0 ? saved_rows : std::max(stored, needed_rows);
      // A few bytes of JSON must not be able to ask for gigabytes.
      if (saved_rows == 0 && rows > 2 * stored) {
        fail(ErrorKind::invalid_file, "the adapter has token {}, and the checkpoint only {}: is it for another model?",
             rows - 1, stored);
      }
      if (rows != stored) change.rows = rows;
    }
  }

  /// A table that is not stored falls back on the shared one, so the device holds equal tables once.
  void drop_repeated_tables() {
    const Change& shared = table(shared_table_name);
    for (const char* name : {decoder_table_name, head_name}) {
      const Change& other = table(name);
      if (!names_.contains(name) && !shared.a && !other.a && other.token_rows == shared.token_rows &&
          same_contents(other.start, shared.start)) {
        changes_.erase(names_.stored(name));
      }
    }
  }

  /// An adapter's head may have more or fewer tokens than the checkpoint has biases for.
  void fit_logit_bias() {
    const std::string bias = names_.stored(logit_bias_name);
    if (!base_->contains(bias) || changes_.contains(bias)) return;
    const WeightNames merged(*this);
    const std::int64_t tokens = merged.rows(merged.own_or_token_table(head_name));
    if (base_->type(bias).elements() == tokens) return;
    std::vector<float> values = base_->read(bias).to_vector<float>();
    values.resize(tokens);
    fitted_bias_ = weights_from({{bias, Tensor({1, tokens}, values)}});
    changes_[bias].start = {fitted_bias_.get(), bias};
  }

  std::shared_ptr<const WeightSource> fitted_bias_;
  WeightNames names_;
  std::map<std::string, nn::StoredWeight> saved_tables_;  ///< Those that are no copies, by our names.
};

}  // namespace

std::shared_ptr<const WeightSource> with_lora(std::shared_ptr<const WeightSource> base,
                                              std::shared_ptr<const WeightSource> adapter, const nn::LoraConfig& config,
                                              std::int64_t tokenizer_size) {
  return std::make_shared<MergedWeights>(std::move(base), std::move(adapter), config, tokenizer_size);
}

}  // namespace pumice::florence2
