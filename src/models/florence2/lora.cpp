#include "models/florence2/lora.h"

#include <algorithm>
#include <map>

#include "core/arithmetic.h"
#include "core/check.h"
#include "models/florence2/lora_config.h"
#include "models/florence2/weight_change.h"
#include "models/florence2/weight_names.h"

namespace pumice::florence2 {
namespace {

/// Takes `suffix` off `text` if it is there.
bool strip_suffix(std::string& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.resize(text.size() - suffix.size());
  return true;
}

/// Takes `part` out of `text` if it is there.
bool strip_part(std::string& text, std::string_view part) {
  const std::size_t at = text.find(part);
  if (at != std::string::npos) text.erase(at, part.size());
  return at != std::string::npos;
}

/// The tables that the prompt, the answer and the logits use. The encoder is given embeddings, so its own is idle.
constexpr const char* used_tables[] = {shared_table_name, decoder_table_name, head_name};

bool is_token_table(const std::string& name) {
  return name == shared_table_name || name == encoder_table_name || name == decoder_table_name || name == head_name;
}

/// transformers' layout pads Microsoft's vocabulary to a multiple of 64 rows.
bool differ_by_padding(std::int64_t rows, std::int64_t other) { return round_up(rows, 64) == round_up(other, 64); }

bool is_filled_matrix(const Shape& shape) { return shape.size() == 2 && element_count(shape) > 0; }

class MergedWeights final : public WeightSource {
 public:
  MergedWeights(std::shared_ptr<const WeightSource> base, std::shared_ptr<const WeightSource> adapter,
                const LoraConfig& config, std::int64_t tokenizer_size)
      : base_(std::move(base)), adapter_(std::move(adapter)), names_(*base_) {
    for (const std::string& key : adapter_->names()) add_tensor(key, config);
    if (changes_.empty()) fail(ErrorKind::invalid_file, "the adapter beside {} holds no tensors", config.path());
    for (const char* name : used_tables) change_of(name, {});
    share_saved_tables();
    share_token_rows();
    resize_tables(tokenizer_size);
    for (auto& [name, change] : changes_) {
      if (change.token_rows) check_token_rows(name, change);
      if (change.a || change.b) set_scale(name, change, config);
    }
    drop_repeated_tables();
    fit_logit_bias();
  }

  std::vector<std::string> names() const override {
    std::vector<std::string> all = base_->names();
    for (const auto& entry : changes_) {
      if (!base_->contains(entry.first)) all.push_back(entry.first);
    }
    return all;
  }

  bool contains(const std::string& name) const override { return changes_.contains(name) || base_->contains(name); }

  TensorType type(const std::string& name) const override {
    const auto found = changes_.find(name);
    return found == changes_.end() ? base_->type(name) : found->second.type();
  }

  Tensor read(const std::string& name) const override {
    const auto found = changes_.find(name);
    return found == changes_.end() ? base_->read(name) : found->second.read();
  }

 private:
  struct Change : WeightChange {
    std::string module = {};  ///< PEFT's name for the layer that has factors.
    bool is_copy = false;     ///< PEFT trained a copy of the layer, which is tied to nothing.
  };

  StoredWeight in_base(const std::string& name) const {
    return {base_.get(), names_.stored(is_token_table(name) ? names_.own_or_token_table(name) : name)};
  }

  /// A tied table that changes becomes a tensor of its own, so the others stay as they were.
  Change& change_of(const std::string& name, const std::string& adapter_key) {
    const StoredWeight start = in_base(name);
    if (is_token_table(name)) names_.rows(names_.own_or_token_table(name));  // Throws if it is missing or misshapen.
    if (!base_->contains(start.key)) {
      fail(ErrorKind::invalid_file, "the adapter's tensor '{}' matches none of the checkpoint's", adapter_key);
    }
    return changes_.try_emplace(names_.stored(name), Change{{start}}).first->second;
  }

  Change& table(const std::string& name) { return changes_.at(names_.stored(name)); }
  bool are_tied(const std::string& first, const std::string& second) const {
    return same_contents(in_base(first), in_base(second));
  }

  void add_tensor(const std::string& key, const LoraConfig& config) {
    constexpr std::string_view prefix = "base_model.model.";
    std::string path = key.starts_with(prefix) ? key.substr(prefix.size()) : key;
    const StoredWeight tensor = {adapter_.get(), key};
    const bool is_embedding = path.ends_with(".lora_embedding_A") || path.ends_with(".lora_embedding_B");
    const bool is_a = strip_suffix(path, ".lora_A.weight") || strip_suffix(path, ".lora_embedding_A");
    const bool is_b = strip_suffix(path, ".lora_B.weight") || strip_suffix(path, ".lora_embedding_B");
    if (is_a || is_b) {
      const std::string name = plain_name(path + ".weight");
      Change& change = change_of(name, key);
      change.module = path;
      (is_a ? change.a : change.b) = tensor;
      change.transposes_product = is_embedding || (name == projection_name && names_.is_microsoft());
    } else if (strip_suffix(path, ".token_adapter.trainable_tokens_delta")) {
      strip_suffix(path, ".base_layer");
      Change& change = change_of(plain_name(path + ".weight"), key);
      change.token_rows = tensor;  // Whatever its name says, these replace the rows.
      change.tokens = config.trained_tokens(path);
    } else {
      add_whole_tensor(path, tensor, config);
    }
  }

  /// `modules_to_save`, trained biases, and the tables of a vocabulary that was adapted or resized.
  void add_whole_tensor(std::string path, const StoredWeight& tensor, const LoraConfig& config) {
    bool is_original = false;
    for (const char* wrapper : {".token_adapter", ".base_layer", ".original_module"}) {
      while (strip_part(path, wrapper)) is_original = true;
    }
    const bool is_copy = strip_part(path, ".modules_to_save") || (!is_original && config.trains_copy(path));
    const std::string name = plain_name(path);
    Change& change = change_of(name, tensor.key);
    const bool is_matrix = is_filled_matrix(tensor.type().shape);
    if (is_token_table(name) && !is_matrix) {
      fail(ErrorKind::invalid_file, "the adapter's tensor '{}' has shape {}, but should be a table", tensor.key,
           to_string(tensor.type().shape));
    }
    if (is_token_table(name) && !is_copy) saved_tables_[name] = tensor;
    if (change.is_copy && !is_copy) return;
    change.start = tensor;
    change.is_copy = is_copy;
    // The two layouts store the projection as each other's transpose.
    change.transposes_start = name == projection_name && path != names_.stored(projection_name) && is_matrix;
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

  static void check_token_rows(const std::string& name, const Change& change) {
    const Shape weight = change.type().shape, rows = change.token_rows.type().shape;
    const bool fits = is_filled_matrix(weight) && is_filled_matrix(rows) &&
                      rows == Shape{std::ssize(change.tokens), weight[1]} &&
                      *std::max_element(change.tokens.begin(), change.tokens.end()) < weight[0];
    if (!fits) {
      fail(ErrorKind::invalid_file, "the adapter's rows {} for {} trainable_token_indices do not fit tensor '{}' {}",
           to_string(rows), change.tokens.size(), name, to_string(weight));
    }
  }

  static void set_scale(const std::string& name, Change& change, const LoraConfig& config) {
    if (!change.a || !change.b) {
      fail(ErrorKind::invalid_file, "the adapter has '{}' without its other factor", change.a.key + change.b.key);
    }
    const Shape weight = change.type().shape, a = change.a.type().shape, b = change.b.type().shape;
    const auto is_matrix = [](const Shape& shape) { return shape.size() >= 2 && element_count(shape) > 0; };
    const auto columns = [](const Shape& shape) { return element_count(shape) / shape[0]; };
    const auto rows_fit = [&](std::int64_t rows) {
      return rows == weight[0] || (is_token_table(plain_name(name)) && differ_by_padding(rows, weight[0]));
    };
    const bool fits = is_matrix(weight) && is_matrix(a) && is_matrix(b) && columns(b) == a[0] &&
                      rows_fit(change.transposes_product ? columns(a) : b[0]) &&
                      columns(weight) == (change.transposes_product ? b[0] : columns(a));
    if (!fits) {
      fail(ErrorKind::invalid_file,
           "the adapter's factors {} and {} do not fit tensor '{}' {}: is it for another model?", to_string(b),
           to_string(a), name, to_string(weight));
    }
    change.scale = config.scale(change.module, a[0]);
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

  std::shared_ptr<const WeightSource> base_, adapter_, fitted_bias_;
  WeightNames names_;
  std::map<std::string, Change> changes_;             ///< By the checkpoint's names.
  std::map<std::string, StoredWeight> saved_tables_;  ///< Those that are no copies, by our names.
};

}  // namespace

std::shared_ptr<const WeightSource> with_lora(std::shared_ptr<const WeightSource> base,
                                              std::shared_ptr<const WeightSource> adapter, const LoraConfig& config,
                                              std::int64_t tokenizer_size) {
  return std::make_shared<MergedWeights>(std::move(base), std::move(adapter), config, tokenizer_size);
}

}  // namespace pumice::florence2
