#version 460
#extension GL_GOOGLE_include_directive : require

// Softmax cross-entropy in one pass. Every sum is kept relative to the running maximum, so large logits cancel exactly:
//   loss = log sum exp(x - top) - sum t (x - top) + top (1 - sum t)

#include "lib/common.glsl"
#include "lib/team.glsl"

layout(constant_id = 2) const uint LOGITS_TYPE = 0;
layout(constant_id = 3) const uint TARGETS_TYPE = 0;  // i32 for class indices
layout(constant_id = 4) const uint TEAM = 32;
layout(constant_id = 5) const uint LOADS = 8;  // In flight at once, from each input.

layout(push_constant) uniform Params {
  Pointer logits;
  Pointer targets;
  Pointer result;
  uint rows, classes;
  float kept, spread;  // Smoothing turns t into t kept + spread.
  int ignore_index;
  uint can_ignore;
} p;

const float TARGET_SUM_TOLERANCE = 1e-5;  // As in src/ops/cross_entropy.h.

float top = LOWEST;
float exponentials = 0, weighted = 0, weights = 0, raw_weights = 0;

void raise_top(float to) {
  exponentials *= exp(top - to);
  if (weights != 0) weighted += weights * (top - to);
  top = to;
}

void main() {
  const uint row = group_index() * (THREADS / TEAM) + thread_index() / TEAM;
  const uint lane = thread_index() % TEAM;
  const bool by_class = TARGETS_TYPE == TYPE_I32;
  const int label = by_class && row < p.rows ? load_int(p.targets, row) : 0;
  const bool ignored = by_class && p.can_ignore != 0 && label == p.ignore_index;
  const uint end = row < p.rows && !ignored ? p.classes : 0;

  for (uint first = lane; first < end; first += TEAM * LOADS) {
    float x[LOADS], t[LOADS];
    float largest = top;
    UNROLL for (uint i = 0; i < LOADS; ++i) {
      const uint column = min(first + i * TEAM, end - 1);
      x[i] = load1(p.logits, LOGITS_TYPE, row * p.classes + column);
      t[i] = by_class ? float(column == label) : load1(p.targets, TARGETS_TYPE, row * p.classes + column);
    }
    UNROLL for (uint i = 0; i < LOADS; ++i) largest = max(largest, x[i]);
    raise_top(largest);
    UNROLL for (uint i = 0; i < LOADS; ++i) {
      const bool present = first + i * TEAM < end;
      const float weight = present ? t[i] * p.kept + p.spread : 0;
      exponentials += present ? exp(x[i] - top) : 0;
      weighted += weight != 0 ? weight * (x[i] - top) : 0;  // A zero target on -inf adds nothing.
      weights += weight;
      raw_weights += present ? t[i] : 0;
    }
  }

  raise_top(team_max(top, TEAM));
  const vec4 sums = team_sum(vec4(exponentials, weighted, raw_weights, 0), TEAM);
  if (row >= p.rows || lane != 0) return;
  const float missing = abs(1 - sums.z) < TARGET_SUM_TOLERANCE ? 0 : 1 - sums.z;
  const float loss = log(sums.x) - sums.y + top * (missing * p.kept);
  store1(p.result, TYPE_F32, row, ignored ? 0 : uint(label) >= p.classes ? NOT_A_NUMBER : loss);
}
