#pragma once

#include "plan/lowering.h"

namespace pumice::plan {

/// q [B, H, Lq, D], k [B, H, Lk, D], v [B, H, Lk, Dv], out [B, H, Lq, Dv]; q, k and v have one dtype.
/// B and the lengths may have two dims. B is split alike in all four, Lq in q and out, and Lk in k and v.
/// Unless `Target::accepts` another layout, all four are contiguous.
struct Attention {
  View q, k, v, out;
  View key_lengths = {};  ///< Contiguous.
  float scale = 1;
  bool causal = false;
  /// Of masked_attention: [B, H, Lq, Lk], split as q is, with adjacent keys.
  View mask = {};
  PUMICE_OPERANDS(reads(q, k, v, key_lengths, mask), writes(out), settings(scale, causal))

  bool canonicalize(const Target& target);
  KernelCost cost() const;
  static std::vector<View> lower(Lowering& lowering, const Node& node);
};

}  // namespace pumice::plan
