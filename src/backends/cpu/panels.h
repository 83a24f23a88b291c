#pragma once

#include "backends/cpu/operators.h"

namespace pumice::cpu {

/// Where the matrices of one operand lie.
struct Matrices {
  plan::Axis batch;
  plan::Dim columns, depth;
};

/// Matrices cut into panels of a few columns, each stored as [depth, width] so that a product reads it in order.
/// A constant is packed once, and anything else at the start of each run.
class Panels {
 public:
  /// With `keep_half`, an f16 source stays f16. All else becomes f32.
  Panels(const plan::View& operand, Matrices matrices, Index width, bool keep_half, const Setup& setup,
         MemoryLayout& shared);

  bool is_half() const { return dtype_ == DType::f16; }
  /// The elements from one panel to the next.
  Index pitch() const { return width_ * source_.depth.size; }

  void prepare(const Context& context) const;
  /// `column` is the first of a panel.
  Pointer at(const Context& context, Index batch, Index column, Index depth) const;

 private:
  void pack(const Context& context, const Pointer& source, std::byte* packed) const;

  const plan::View& operand_;
  Matrices source_;   ///< Without the batch dims that repeat one matrix.
  plan::Axis batch_;  ///< Among the packed matrices.
  Index width_;
  DType dtype_;
  const std::byte* constant_ = nullptr;
  Slot<std::byte> each_run_;
};

}  // namespace pumice::cpu
