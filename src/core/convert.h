#pragma once

#include <pumice/dtype.h>

namespace pumice {

/// Converts `count` adjacent elements, as the `cast` op does: floats round to nearest; a float becomes an integer by
/// truncation, saturating at the ends of i32 (of i64 for i64), with NaN as 0; a wider integer wraps into a narrower
/// one; anything but 0 is true.
PUMICE_API void convert(const void* source, DType from, void* destination, DType to, std::int64_t count);

}  // namespace pumice
