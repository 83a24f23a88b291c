#pragma once

#include <pumice/weights.h>

#include <string>
#include <vector>

namespace pumice::nn {

/// A tensor that is read only when it is needed. Its source must outlive it.
struct StoredWeight {
  const WeightSource* source = nullptr;
  std::string key = {};

  explicit operator bool() const { return source != nullptr; }
  bool operator==(const StoredWeight&) const = default;
  TensorType type() const { return source->type(key); }
  Tensor read() const { return source->read(key); }
};

inline bool is_filled_matrix(const Shape& shape) { return shape.size() == 2 && element_count(shape) > 0; }

PUMICE_API bool same_contents(const StoredWeight& first, const StoredWeight& second);

/// What an adapter makes of one tensor, in the order of these steps. Any step but the first makes the result f32.
struct PUMICE_API WeightChange {
  StoredWeight start;
  bool transposes_start = false;

  /// Unless it is 0, a matrix is cut or grown to this height. New rows are the mean of the old, as transformers'
  /// `resize_token_embeddings` makes them.
  std::int64_t rows = 0;

  /// The rows at `tokens` become those of `token_rows`.
  StoredWeight token_rows = {};
  std::vector<int> tokens = {};

  /// Adds scale B A, or its transpose.
  StoredWeight a = {}, b = {};
  bool transposes_product = false;
  float scale = 0;

  TensorType type() const;
  Tensor read() const;
};

}  // namespace pumice::nn
