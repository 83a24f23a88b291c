#include "models/florence2/lora.h"

#include <algorithm>
#include <map>
#include <optional>

#include "core/arithmetic.h"
#include "core/check.h"
#include "models/florence2/lora_config.h"
#include "models/florence2/weight_names.h"

namespace pumice::florence2 {
namespace {

/// Takes `suffix` off `text` if it is there.
bool strip_suffix(std::string& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.resize(text.size() - suffix.size());
  return true;
}

/// A tensor as an f32 matrix: its first axis by the rest.
Tensor as_matrix(const Tensor& tensor) {
  return tensor.to(DType::f32).reshaped({tensor.shape()[0], tensor.elements() / tensor.shape()[0]});
}

Tensor transposed_matrix(const Tensor& matrix) {
  const std::int64_t rows = matrix.shape()[0], columns = matrix.shape()[1];
  Tensor result(DType::f32, {columns, rows});
  const std::span<const float> from = matrix.values<float>();
  const std::span<float> to = result.mutable_values<float>();
  for (std::int64_t i = 0; i < rows * columns; ++i) to[i % columns * rows + i / columns] = from[i];
  return result;
}

/// An f32 matrix cut to `rows`, or filled up to them with zeros.
Tensor with_rows(const Tensor& matrix, std::int64_t rows) {
  std::vector<float> values = matrix.to_vector<float>();
  values.resize(rows * matrix.shape()[1]);
  return {{rows, matrix.shape()[1]}, values};
}

bool is_token_table(const std::string& name) {
  return name == shared_table_name || name == encoder_table_name || name == decoder_table_name || name == head_name;
}

/// transformers' layout pads Microsoft's vocabulary to a multiple of 64 rows.
bool differ_by_padding(std::int64_t rows, std::int64_t other) { return round_up(rows, 64) == round_up(other, 64); }

/// weight + scale left right, in f32.
Tensor plus_product(const Tensor& weight, const Tensor& left, const Tensor& right, float scale) {
  const std::int64_t rows = left.shape()[0], rank = left.shape()[1], columns = right.shape()[1];
  const Tensor flat = weight.reshaped({rows, columns});
  const std::span<const float> factors = left.values<float>(), directions = right.values<float>();
  Tensor result(DType::f32, weight.shape());
  for (std::int64_t row = 0; row < rows; ++row) {
    const auto* const stored = static_cast<const char*>(flat.data()) + row * columns * size_of(flat.dtype());
    const Tensor base = Tensor::wrap({flat.dtype(), {columns}}, stored).to(DType::f32);
    float* const out = result.mutable_values<float>().data() + row * columns;
    std::copy_n(base.values<float>().data(), columns, out);
    for (std::int64_t k = 0; k < rank; ++k) {
      const float factor = scale * factors[row * rank + k];
      const float* const direction = directions.data() + k * columns;
      for (std::int64_t column = 0; column < columns; ++column) out[column] += factor * direction[column];
    }
  }
  return result;
}

class MergedWeights final : public WeightSource {
 public:
  MergedWeights(std::shared_ptr<const WeightSource> base, std::shared_ptr<const WeightSource> adapter,
                const std::string& config_path)
      : base_(std::move(base)), adapter_(std::move(adapter)), names_(*base_) {
    const LoraConfig config(config_path);
    for (const std::string& key : adapter_->names()) add_tensor(key);
    if (changes_.empty()) fail(ErrorKind::invalid_file, "the adapter beside {} holds no tensors", config_path);
    for (auto& [name, change] : changes_) {
      if (!change.module.empty()) set_scale(name, change, config);
    }
    keep_other_tables();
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
    if (found == changes_.end()) return base_->type(name);
    const Change& change = found->second;
    if (change.start) return change.start->type();
    const TensorType start = change.source->type(change.key);
    return change.module.empty() ? start : TensorType{DType::f32, start.shape};
  }

  Tensor read(const std::string& name) const override {
    const auto found = changes_.find(name);
    if (found == changes_.end()) return base_->read(name);
    const Change& change = found->second;
    Tensor start = change.start ? *change.start : change.source->read(change.key);
    if (change.module.empty()) return start;
    const Tensor a = as_matrix(adapter_->read(change.a)), b = as_matrix(adapter_->read(change.b));
    const Tensor left = with_rows(change.transposed ? transposed_matrix(a) : b, start.shape()[0]);
    return plus_product(start, left, change.transposed ? transposed_matrix(b) : a, change.scale);
  }

 private:
  /// A tensor of `source`, plus scale B A where the adapter has factors for `module`.
  struct Change {
    const WeightSource* source;
    std::string key;
    std::optional<Tensor> start = {};  ///< In f32, in place of that tensor where its form had to change.
    std::string module = {}, a = {}, b = {};
    bool transposed = false;
    float scale = 0;
  };

  /// A tied table that changes becomes a tensor of its own, so the others stay as they were.
  Change& change_of(const std::string& name, const std::string& adapter_key) {
    const std::string origin = is_token_table(name) ? names_.own_or_token_table(name) : name;
    if (!names_.contains(origin)) {
      fail(ErrorKind::invalid_file, "the adapter's tensor '{}' matches none of the checkpoint's", adapter_key);
    }
    return changes_.try_emplace(names_.stored(name), Change{base_.get(), names_.stored(origin)}).first->second;
  }

  void add_tensor(const std::string& key) {
    constexpr std::string_view prefix = "base_model.model.";
    std::string path = key.starts_with(prefix) ? key.substr(prefix.size()) : key;
    const bool is_embedding = path.ends_with(".lora_embedding_A") || path.ends_with(".lora_embedding_B");
    const bool is_a = strip_suffix(path, ".lora_A.weight") || strip_suffix(path, ".lora_embedding_A");
    const bool is_b = strip_suffix(path, ".lora_B.weight") || strip_suffix(path, ".lora_embedding_B");
    if (is_a || is_b) {
      const std::string name = plain_name(path + ".weight");
      Change& change = change_of(name, key);
      change.module = path;
      (is_a ? change.a : change.b) = key;
      change.transposed = is_embedding || (name == projection_name && names_.is_microsoft());
      return;
    }
    // Anything else was saved whole: `modules_to_save`, trained biases, and the tables under an adapted head.
    constexpr std::string_view wrapper = ".base_layer";
    if (const std::size_t at = path.find(wrapper); at != std::string::npos) path.erase(at, wrapper.size());
    Change& change = change_of(plain_name(path), key);
    change.source = adapter_.get();
    change.key = key;
    // The two layouts store the projection as each other's transpose.
    const bool is_matrix = adapter_->type(key).shape.size() == 2 && adapter_->type(key).elements() > 0;
    if (plain_name(path) == projection_name && path != names_.stored(projection_name) && is_matrix) {
      change.start = transposed_matrix(as_matrix(adapter_->read(key)));
    }
  }

  void set_scale(const std::string& name, Change& change, const LoraConfig& config) const {
    if (change.a.empty() || change.b.empty()) {
      fail(ErrorKind::invalid_file, "the adapter has '{}' without its other factor", change.a + change.b);
    }
    const Shape weight = type(name).shape;
    const Shape a = adapter_->type(change.a).shape, b = adapter_->type(change.b).shape;
    const auto is_matrix = [](const Shape& shape) { return shape.size() >= 2 && element_count(shape) > 0; };
    const auto columns = [](const Shape& shape) { return element_count(shape) / shape[0]; };
    const auto rows_fit = [&](std::int64_t rows) {
      return rows == weight[0] || (is_token_table(plain_name(name)) && differ_by_padding(rows, weight[0]));
    };
    const bool fits = is_matrix(weight) && is_matrix(a) && is_matrix(b) && columns(b) == a[0] &&
                      rows_fit(change.transposed ? columns(a) : b[0]) &&
                      columns(weight) == (change.transposed ? b[0] : columns(a));
    if (!fits) {
      fail(ErrorKind::invalid_file,
           "the adapter's factors {} and {} do not fit tensor '{}' {}: is it for another model?", to_string(b),
           to_string(a), name, to_string(weight));
    }
    change.scale = config.scale(change.module, a[0]);
  }

  /// Tables that are not stored fall back on the shared one, which must then keep its old contents for them.
  void keep_other_tables() {
    if (changes_.contains(names_.stored(shared_table_name))) {
      change_of(decoder_table_name, {});
      change_of(head_name, {});
    } else if (!names_.contains(shared_table_name) && names_.contains(names_.token_table())) {
      change_of(shared_table_name, {});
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
    change_of(logit_bias_name, {}).start = Tensor({1, tokens}, values);
  }

  std::shared_ptr<const WeightSource> base_, adapter_;
  WeightNames names_;
  std::map<std::string, Change> changes_;  ///< By the checkpoint's names.
};

}  // namespace

std::shared_ptr<const WeightSource> with_lora(std::shared_ptr<const WeightSource> base,
                                              std::shared_ptr<const WeightSource> adapter,
                                              const std::string& config_path) {
  return std::make_shared<MergedWeights>(std::move(base), std::move(adapter), config_path);
}

}  // namespace pumice::florence2
