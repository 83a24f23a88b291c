#version 460
#extension GL_GOOGLE_include_directive : require

// The portable tier: a small team keeps one row of a, b and their gradients in registers.

#include "lib/common.glsl"
#include "lib/attention_backward.glsl"
#include "lib/team.glsl"

const uint TEAM = THREADS / TILE;
const uint QUADS = (DEPTH + 4 * TEAM - 1) / (4 * TEAM);
const uint PITCH = QUADS * TEAM;
shared vec4 c_tile[STEP * PITCH];
shared vec4 d_tile[STEP * PITCH];

vec4 load_quad(Pointer from, uint row, uint quad) { return 4 * quad < DEPTH ? load4(from, TYPE, row + 4 * quad) : vec4(0); }

void main() {
  if (!find_tile()) return;
  const uint lane = thread_index() % TEAM, own = first_own + thread_index() / TEAM;
  vec4 a[QUADS], b[QUADS], da[QUADS], db[QUADS];
  float top = LOWEST, total = 0, expected = 0;
  UNROLL for (uint i = 0; i < QUADS; ++i) {
    a[i] = p.scale * LOG2_E * load_quad(p.a, own_offset(a_rows, own), i * TEAM + lane);
    b[i] = load_quad(p.b, own_offset(b_rows, own), i * TEAM + lane);
    da[i] = db[i] = vec4(0);
    if (!BY_KEYS) expected += dot(b[i], load_quad(p.db, own_offset(db_rows, own), i * TEAM + lane));
  }
  expected = team_sum(expected, TEAM);

  for (uint first = first_other; first < other_count; first += STEP) {
    barrier();
    for (uint i = thread_index(); i < STEP * PITCH; i += THREADS) {
      c_tile[i] = load_quad(p.c, other_offset(c_rows, first + i / PITCH), i % PITCH);
      d_tile[i] = load_quad(p.d, other_offset(d_rows, first + i / PITCH), i % PITCH);
    }
    if (BY_KEYS) stage_statistics(first);
    barrier();
    [[dont_unroll]] for (uint j = 0; j < STEP; ++j) {
      vec4 sums = vec4(0);
      UNROLL for (uint i = 0; i < QUADS; ++i) {
        sums.xy += vec2(dot(a[i], c_tile[j * PITCH + i * TEAM + lane]), dot(b[i], d_tile[j * PITCH + i * TEAM + lane]));
      }
      sums = team_sum(sums, TEAM);
      if (!is_visible(own, first + j)) continue;
      const float centre = BY_KEYS ? statistics[j].x : max(top, sums.x);
      const float weight = exp2(sums.x - centre), decay = BY_KEYS ? 1 : exp2(top - centre);
      const float slope = weight * (sums.y - (BY_KEYS ? statistics[j].y : expected));
      top = centre;
      total = total * decay + weight;
      UNROLL for (uint i = 0; i < QUADS; ++i) {
        da[i] = da[i] * decay + slope * c_tile[j * PITCH + i * TEAM + lane];
        if (BY_KEYS) db[i] += weight * d_tile[j * PITCH + i * TEAM + lane];
      }
    }
  }

  if (own >= own_count) return;
  if (!BY_KEYS && lane == 0) store_statistics(own, top, total, expected);
  UNROLL for (uint i = 0; i < QUADS; ++i) {
    const uint column = 4 * (i * TEAM + lane);
    if (column >= DEPTH) break;
    store4(p.da, TYPE, row_offset(da_rows, own, OWN_RUN) + column, da[i] * (BY_KEYS ? p.scale : p.scale / total));
    if (BY_KEYS) store4(p.db, TYPE, row_offset(db_rows, own, OWN_RUN) + column, db[i]);
  }
}
