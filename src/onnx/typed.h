#pragma once

// Arithmetic on element types that are held in another dtype.

#include <pumice/ops.h>

#include "onnx/element_types.h"

namespace pumice::onnx {

/// An ONNX tensor. Its value has the dtype that holds its type, but a 16-bit float may also be *widened*: still in the
/// f32 in which it was computed.
struct Typed {
  Value value;
  ElementType type = ElementType::float32;
  /// A float32 sum or mean, or arithmetic on one. PyTorch's newer exporter takes the variance of f16 data in f32 and
  /// casts it back, so such a cast gives a widened value.
  bool is_statistic = false;

  bool is_widened() const { return value.dtype() != holder_of(type); }
  /// The value in the dtype that holds its type.
  Value narrowed() const { return cast(value, holder_of(type)); }
};

inline bool is_16_bit_float(ElementType type) { return type == ElementType::float16 || type == ElementType::bfloat16; }

/// ONNX's Cast. The result may be widened.
Value converted(const Typed& x, ElementType to);

/// Brings integers into the range of `type`, as its own arithmetic would have.
Value wrapped(const Value& x, ElementType type);

/// Flips the top bit, which turns the order of uint64 into that of i64, and back.
inline Value top_bit_flipped(const Value& x) { return x + -0x1p63; }

/// These take uint64. A divisor of 0 gives 0.
Value unsigned_quotient(const Value& a, const Value& b);
Value unsigned_remainder(const Value& a, const Value& b);

}  // namespace pumice::onnx
