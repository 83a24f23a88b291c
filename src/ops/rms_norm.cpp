#include <pumice/array_ops.h>

#include "ops/rules.h"

namespace pumice {

Value rms_norm(const Value& x, const Value& gain, const NormOptions& options) {
  ops::check_float("rms_norm", "x", x);
  ops::check_min_rank("rms_norm", "x", x, 1);
  if (gain) ops::check_type("rms_norm", "the gain", gain, {x.dtype(), {x.dim(-1)}});
  PUMICE_CHECK(options.epsilon >= 0, "rms_norm: epsilon must be at least 0, but is {}", options.epsilon);
  const Value wide = ops::as_f32(x);
  const Value y = wide * rsqrt(mean(wide * wide, -1, true) + options.epsilon);
  return cast(gain ? y * ops::as_f32(gain) : y, x.dtype());
}

}  // namespace pumice
