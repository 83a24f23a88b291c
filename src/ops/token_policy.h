#pragma once

// The policy of `select_tokens` in simpler ops: items 1 to 4 of its contract. Shapes use decoding.h's letters.

#include <limits>

#include "ops/decoding.h"
#include "ops/rules.h"

namespace pumice::ops {

inline constexpr double impossible = -std::numeric_limits<double>::infinity();

/// A step's operands, with each slot's policy repeated for its rows.
struct PolicyRows {
  Value logits;
  Value tokens;
  Value position;  ///< [R, 1]
  SearchPolicy policy;

  /// These two are [R, 1].
  Value real_rule(SearchRule index) const { return crop(policy.rules, 1, index, 1); }
  Value rule(SearchRule index) const { return cast(real_rule(index), DType::i32); }
  Value counting(std::int64_t length) const { return iota(logits.graph(), DType::i32, length); }
};

/// Both are [R, V].
struct TokenValues {
  Value value;
  Value logprob;
};

TokenValues token_values(const PolicyRows& rows);

/// Item 2, for every row.
Value sampled_values(const PolicyRows& rows, const Value& value);

}  // namespace pumice::ops
