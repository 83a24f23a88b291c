#pragma once

#include "onnx/spec.h"
#include "onnx/typed.h"

namespace pumice::onnx {

/// How an op fares on the integers that have no dtype of their own.
enum class IntegerRule {
  refused,
  exact,     ///< It only moves them, or its converter sees to the type.
  modular,   ///< Its results are right modulo 2^bits.
  by_value,  ///< The same, where the dtype has the operands' values, which i64 does not for uint64.
  ordered,   ///< It depends only on their order.
};

/// Lets a converter that knows only dtypes give the right answer for one node's element types. It decides in what form
/// the converter gets the operands, and what is done to its results.
class TypeRules {
 public:
  /// An operand that is left out has an empty value. Throws if the op cannot take an operand's type.
  TypeRules(const NodeSpec& node, const std::vector<Typed>& operands);

  /// Whether the node computes in f32 under any precision.
  bool keeps_f32() const { return widens_ || has_doubles_; }
  Value operand(const Typed& x) const;
  Typed result(const Value& value, ElementType type) const;

 private:
  IntegerRule integers_;
  bool widens_ = false;
  bool has_doubles_ = false;
  bool is_empty_ = false;  ///< The first operand is.
  /// In elements. A larger result has broadcast the statistic over the data, and is none itself.
  std::int64_t largest_statistic_ = -1;
};

}  // namespace pumice::onnx
