// A shader whose ops vary within a loop says which can occur, so that a driver drops the rest before it unrolls.
#ifndef CAN_OCCUR
#define CAN_OCCUR(code) true
#endif
#define is(op, code) (CAN_OCCUR(code) && op == code)

// The share of a standard normal distribution that lies above x >= 0, within 6e-8: 2 to the power of a polynomial, which
// tools/fit_normal_tail.py fits. That falls without bound, so any x will do.
float normal_tail(float x) {
  const float high = -0.000318030681 + x * (-0.000105286199 + x * (2.12959494e-05 + x * -1.24980579e-06));
  return exp2(-1 + x * (-1.15110826 + x * (-0.459172726 + x * (-0.0526259989 + x * (0.00727772806 + x * high)))));
}

// The series keeps the digits that exp(x) - 1 loses near 0.
float exp_minus_one(float x) {
  return abs(x) < 0.1 ? x * (1 + x * (1.0 / 2 + x * (1.0 / 6 + x * (1.0 / 24 + x * (1.0 / 120))))) : exp(x) - 1;
}

float logistic(float x) { return 1 / (1 + exp(-x)); }

// `op` is an activation's code; any other leaves x as it is.
float activate(uint op, float x, float alpha) {
  if (is(op, OP_GELU)) {
    const float tail = normal_tail(abs(x));
    return x * (x < 0 ? tail : 1 - tail);
  }
  if (is(op, OP_RELU)) return x < 0 ? 0 : x;
  if (is(op, OP_SIGMOID)) return logistic(x);
  if (is(op, OP_SILU)) return x * logistic(x);
  if (is(op, OP_ELU)) return x < 0 ? alpha * exp_minus_one(x) : x;
  if (is(op, OP_LEAKY_RELU)) return x < 0 ? alpha * x : x;
  return x;
}
