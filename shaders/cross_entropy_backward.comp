#version 460
#extension GL_GOOGLE_include_directive : require

// dy (softmax(logits) - targets), a row by a team. The second pass over a row finds it in the cache.

#include "lib/common.glsl"
#include "lib/team.glsl"

layout(constant_id = 2) const uint LOGITS_TYPE = 0;
layout(constant_id = 3) const uint TARGETS_TYPE = 0;  // i32 for class indices
layout(constant_id = 4) const uint OUT_TYPE = 0;
layout(constant_id = 5) const uint TEAM = 32;
layout(constant_id = 6) const uint LOADS = 8;  // In flight at once, from each input.

layout(push_constant) uniform Params {
  Pointer logits;
  Pointer targets;
  Pointer dy;
  Pointer result;
  Pointer overflow;
  uint rows, classes, logits_stride, result_stride;
  float kept, spread;  // Smoothing turns t into t kept + spread.
  int ignore_index;
} p;

void main() {
  overflow_flag = p.overflow;
  const uint place = group_index() * (THREADS / TEAM) + thread_index() / TEAM, row = min(place, p.rows - 1);
  const uint lane = thread_index() % TEAM, end = place < p.rows ? p.classes : 0;
  const bool by_class = TARGETS_TYPE == TYPE_I32;
  const int label = by_class ? load_int(p.targets, row) : 0;
  const bool ignored = by_class && label == p.ignore_index;

  float top = LOWEST, exponentials = 0;
  for (uint first = lane; first < (ignored ? 0 : end); first += TEAM * LOADS) {
    float x[LOADS];
    const float before = top;
    UNROLL for (uint i = 0; i < LOADS; ++i) {
      x[i] = load1(p.logits, LOGITS_TYPE, row * p.logits_stride + min(first + i * TEAM, end - 1));
    }
    UNROLL for (uint i = 0; i < LOADS; ++i) top = max(top, x[i]);
    exponentials *= exp(before - top);
    UNROLL for (uint i = 0; i < LOADS; ++i) exponentials += first + i * TEAM < end ? exp(x[i] - top) : 0;
  }
  const float largest = team_max(top, TEAM);
  const float scale = 1 / team_sum(exponentials * exp(top - largest), TEAM);
  const float dy = load1(p.dy, TYPE_F32, row);

  for (uint first = lane; first < end; first += TEAM * LOADS) {
    float x[LOADS], t[LOADS];
    UNROLL for (uint i = 0; i < LOADS; ++i) {
      const uint column = min(first + i * TEAM, end - 1);
      x[i] = load1(p.logits, LOGITS_TYPE, row * p.logits_stride + column);
      t[i] = by_class ? float(column == label) : load1(p.targets, TARGETS_TYPE, row * p.classes + column);
    }
    UNROLL for (uint i = 0; i < LOADS; ++i) {
      const uint column = first + i * TEAM;
      const float slope = dy * (exp(x[i] - largest) * scale - (t[i] * p.kept + p.spread));
      const float dx = ignored ? 0 : uint(label) >= p.classes ? NOT_A_NUMBER : slope;
      if (column < end) store1(p.result, OUT_TYPE, row * p.result_stride + column, dx);
    }
  }
}
