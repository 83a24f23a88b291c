// A shader whose ops vary within a loop says which can occur, so that a driver drops the rest before it unrolls.
#ifndef CAN_OCCUR
#define CAN_OCCUR(code) true
#endif
#define is(op, code) (CAN_OCCUR(code) && op == code)

// 1 - erf(x) for x >= 0, within 1.5e-7: formula 7.1.26 of Abramowitz and Stegun.
float erf_complement(float x) {
  const float t = 1 / (1 + 0.3275911 * x);
  return t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429)))) * exp(-x * x);
}

// The series keeps the digits that exp(x) - 1 loses near 0.
float exp_minus_one(float x) {
  return abs(x) < 0.1 ? x * (1 + x * (1.0 / 2 + x * (1.0 / 6 + x * (1.0 / 24 + x * (1.0 / 120))))) : exp(x) - 1;
}

float logistic(float x) { return 1 / (1 + exp(-x)); }

// `op` is an activation's code; any other leaves x as it is.
float activate(uint op, float x, float alpha) {
  if (is(op, OP_GELU)) {
    const float tail = 0.5 * erf_complement(abs(x) * 0.70710678);
    return x * (x < 0 ? tail : 1 - tail);
  }
  if (is(op, OP_RELU)) return x < 0 ? 0 : x;
  if (is(op, OP_SIGMOID)) return logistic(x);
  if (is(op, OP_SILU)) return x * logistic(x);
  if (is(op, OP_ELU)) return x < 0 ? alpha * exp_minus_one(x) : x;
  if (is(op, OP_LEAKY_RELU)) return x < 0 ? alpha * x : x;
  return x;
}
