#pragma once

#include <pumice/graph.h>

#include <array>

namespace pumice::ops {

/// core/philox.h in the primitives, for decompositions. The operands are integers that broadcast together, of which the
/// low 32 bits count. The results are i64, from 0 to 2^32 - 1.
PUMICE_API std::array<Value, 4> philox(std::array<Value, 4> counter, std::array<Value, 2> key);

}  // namespace pumice::ops
