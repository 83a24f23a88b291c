// Compiles as it stands. With either macro defined, it must not.

#include "plan/operands.h"

namespace pumice::plan {

struct Blend {
  View a, b, weights, out;
  float bias = 0;
#if defined(FORGET_AN_OPERAND)
  PUMICE_OPERANDS(reads(a, b), writes(out), settings(bias))
#elif defined(CALL_AN_OPERAND_A_SETTING)
  PUMICE_OPERANDS(reads(a, b), writes(out), settings(weights, bias))
#else
  PUMICE_OPERANDS(reads(a, b, weights), writes(out), settings(bias))
#endif
};

}  // namespace pumice::plan
