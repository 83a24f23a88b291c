#pragma once

// One harness runs every case on every other backend and tier, in each of its dtypes, against the reference backend.
// A case only builds a graph. To add one, extend a table in cases/.

#include <functional>
#include <string>
#include <vector>

#include <pumice/ops.h>

namespace pumice::test {

struct Range {
  double low, high;
};

/// A graph under test, with the data it runs on.
class CaseGraph {
 public:
  explicit CaseGraph(DType dtype) : dtype_(dtype) {}

  /// The dtype that the case runs in this time.
  DType dtype() const { return dtype_; }
  Graph& graph() { return graph_; }

  /// Random: floats from -1 to 1, and small integers.
  Tensor random(const Shape& shape);
  Tensor random(DType dtype, const Shape& shape, Range range);

  Value input(const Tensor& contents);
  Value input(const Shape& shape) { return input(random(shape)); }
  Value input(const Shape& shape, Range range) { return input(random(dtype_, shape, range)); }
  /// An input of these numbers, in the case's dtype.
  Value numbers(const std::vector<float>& values);
  Value indices(const Shape& shape, Range range, DType dtype = DType::i32) {
    return input(random(dtype, shape, range));
  }
  /// A random param. A matrix or filter is scaled to keep its input's size.
  Value weight(const Shape& shape);
  /// Compared after two runs.
  Value state(const Tensor& start);
  /// Makes `value` an output to compare.
  void check(const Value& value);

  const NamedTensors& feeds() const { return feeds_; }
  const NamedTensors& weights() const { return weights_; }

 private:
  DType dtype_;
  Graph graph_;
  NamedTensors feeds_, weights_;
  std::uint32_t seed_ = 0;
};

enum class Match {
  exact,
  rounded,  ///< Within `tolerance_for` the dtype.
  layers,   ///< Several layers deep: twice that. An f32 graph also runs at f16 precision.
};

struct OpCase {
  std::string name;
  std::vector<DType> dtypes;
  Match match;
  std::function<void(CaseGraph&)> build;
};

using OpCases = std::vector<OpCase>;

inline const std::vector<DType> f32_and_f16{DType::f32, DType::f16};
inline const std::vector<DType> float_dtypes{DType::f32, DType::f16, DType::bf16};
inline const std::vector<DType> integer_dtypes{DType::i32, DType::i64, DType::i8, DType::u8};
inline const std::vector<DType> every_dtype{DType::f32, DType::f16, DType::bf16, DType::i32,
                                            DType::i64, DType::i8,  DType::u8,   DType::boolean};
/// One for each size of element, for ops that only move data.
inline const std::vector<DType> every_width{DType::f32, DType::f16, DType::i64, DType::u8};

OpCases movement_cases();
OpCases elementwise_cases();
OpCases reduction_cases();
OpCases matrix_cases();
OpCases convolution_cases();
OpCases attention_cases();
OpCases signal_cases();

}  // namespace pumice::test
