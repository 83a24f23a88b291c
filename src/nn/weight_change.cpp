#include "nn/weight_change.h"

#include <algorithm>
#include <cstring>

namespace pumice::nn {
namespace {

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

/// Fills `result` row by row, so that a large table is never held twice in f32.
void copy_rows_then_means(const Tensor& matrix, Tensor& result) {
  const std::int64_t stored = matrix.shape()[0], rows = result.shape()[0], columns = matrix.elements() / stored;
  float* const out = result.mutable_values<float>().data();
  for (std::int64_t row = 0; row < std::min(stored, rows); ++row) {
    const auto* const bytes = static_cast<const char*>(matrix.data()) + row * columns * size_of(matrix.dtype());
    const Tensor values = Tensor::wrap({matrix.dtype(), {columns}}, bytes).to(DType::f32);
    std::copy_n(values.values<float>().data(), columns, out + row * columns);
  }
  if (rows <= stored) return;
  std::vector<double> sums(columns);
  for (std::int64_t row = 0; row < stored; ++row) {
    for (std::int64_t column = 0; column < columns; ++column) sums[column] += out[row * columns + column];
  }
  for (std::int64_t i = stored * columns; i < rows * columns; ++i) {
    out[i] = static_cast<float>(sums[i % columns] / static_cast<double>(stored));
  }
}

void replace_rows(const std::vector<int>& indices, const Tensor& rows, Tensor& result) {
  const std::int64_t columns = rows.shape()[1];
  for (std::size_t i = 0; i < indices.size(); ++i) {
    std::copy_n(&rows.values<float>()[i * columns], columns, &result.mutable_values<float>()[indices[i] * columns]);
  }
}

/// result += scale left right, over the rows that both have.
void add_product(const Tensor& left, const Tensor& right, float scale, Tensor& result) {
  const std::int64_t rows = std::min(left.shape()[0], result.shape()[0]);
  const std::int64_t rank = left.shape()[1], columns = right.shape()[1];
  const std::span<const float> factors = left.values<float>(), directions = right.values<float>();
  for (std::int64_t row = 0; row < rows; ++row) {
    float* const out = result.mutable_values<float>().data() + row * columns;
    for (std::int64_t k = 0; k < rank; ++k) {
      const float factor = scale * factors[row * rank + k];
      const float* const direction = directions.data() + k * columns;
      for (std::int64_t column = 0; column < columns; ++column) out[column] += factor * direction[column];
    }
  }
}

bool only_copies(const WeightChange& change) {
  return !change.transposes_start && change.rows == 0 && !change.token_rows && !change.a;
}

}  // namespace

bool same_contents(const StoredWeight& first, const StoredWeight& second) {
  if (first == second) return true;
  const TensorType type = first.type();
  return type == second.type() && std::memcmp(first.read().data(), second.read().data(), type.bytes()) == 0;
}

TensorType WeightChange::type() const {
  if (only_copies(*this)) return start.type();
  Shape shape = start.type().shape;
  if (transposes_start) std::swap(shape[0], shape[1]);
  if (rows > 0) shape[0] = rows;
  return {DType::f32, shape};
}

Tensor WeightChange::read() const {
  if (only_copies(*this)) return start.read();
  Tensor result(DType::f32, type().shape);
  copy_rows_then_means(transposes_start ? transposed_matrix(as_matrix(start.read())) : start.read(), result);
  if (token_rows) replace_rows(tokens, as_matrix(token_rows.read()), result);
  if (!a) return result;
  const Tensor down = as_matrix(a.read()), up = as_matrix(b.read());
  if (transposes_product) {
    add_product(transposed_matrix(down), transposed_matrix(up), scale, result);
  } else {
    add_product(up, down, scale, result);
  }
  return result;
}

}  // namespace pumice::nn
