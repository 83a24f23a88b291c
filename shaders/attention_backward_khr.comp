#version 460
#extension GL_GOOGLE_include_directive : require

// The cooperative-matrix tiers, in f16. Each subgroup owns FRAGMENT_M rows.
// Fragments are opaque, so scores and their gradients pass through shared memory.

#include "lib/cooperative.glsl"
#include "lib/common.glsl"
#include "lib/attention_backward.glsl"
#include "lib/team.glsl"

// Shared memory is counted in cells of 16 bytes, with a spare one in each row against bank conflicts.
const uint LANES = DEPTH / 8, PITCH = LANES + 1;
const uint LOADS = (STEP * LANES + THREADS - 1) / THREADS;
shared uvec4 c_tile[STEP * PITCH];
shared uvec4 d_tile[STEP * PITCH];
const uint WORK_PITCH = (2 * STEP > DEPTH ? 2 * STEP : DEPTH) / 4 + 1;
shared uvec4 work[TILE * WORK_PITCH];  // In turn: a, b, f32 (a c', b d'), f16 (ds, p), and f32 results.
shared vec4 decays[TILE / 4];

const uint TEAM = SUBGROUP / FRAGMENT_M;  // Threads for each row.
const uint OCTETS = STEP / 8 / TEAM;

#define Left coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_K, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_K, FRAGMENT_N, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_N, gl_MatrixUseAccumulator>

Left a[DEPTH / FRAGMENT_K], b[DEPTH / FRAGMENT_K];
Sums da[DEPTH / FRAGMENT_N], db[DEPTH / FRAGMENT_N];
uvec4 c_next[LOADS], d_next[LOADS];
float top = LOWEST, total = 0, expected = 0, largest_slope = 0;
uint own, lane, base, mine;

vec8 work_octet(uint cell) { return vec8(uintBitsToFloat(work[mine + cell]), uintBitsToFloat(work[mine + cell + 1])); }
uvec4 packed(vec8 x) { return uvec4(pack_quad(x[0], TYPE_F16), pack_quad(x[1], TYPE_F16)); }

void load_own() {
  UNROLL for (uint i = 0; i < LANES; i += TEAM) {
    if (i + lane >= LANES) break;
    const Packed8 second = load_packed8(p.b, TYPE_F16, own_offset(b_rows, own) + 8 * (i + lane));
    work[mine + i + lane] = Words4(p.a).v[own_offset(a_rows, own) / 8 + i + lane];
    work[mine + LANES + i + lane] = second.low;
    if (!BY_KEYS) expected += dot8(unpack8(second, TYPE_F16), load8(p.db, TYPE_F16, own_offset(db_rows, own) + 8 * (i + lane)));
  }
  expected = team_sum(expected, TEAM);
  SUBGROUP_SYNC();
  UNROLL for (uint i = 0; i < DEPTH / FRAGMENT_K; ++i) {
    coopMatLoad(a[i], work, base + i * FRAGMENT_K / 8, WORK_PITCH, ROW_MAJOR);
    coopMatLoad(b[i], work, base + LANES + i * FRAGMENT_K / 8, WORK_PITCH, ROW_MAJOR);
  }
}

void fetch(uint first) {
  UNROLL for (uint i = 0; i < LOADS; ++i) {
    const uint cell = i * THREADS + thread_index();
    c_next[i] = Words4(p.c).v[other_offset(c_rows, first + cell / LANES) / 8 + cell % LANES];
    d_next[i] = Words4(p.d).v[other_offset(d_rows, first + cell / LANES) / 8 + cell % LANES];
  }
}

void stage() {
  UNROLL for (uint i = 0; i < LOADS; ++i) {
    const uint cell = i * THREADS + thread_index();
    if (cell >= STEP * LANES) break;
    c_tile[cell / LANES * PITCH + cell % LANES] = c_next[i];
    d_tile[cell / LANES * PITCH + cell % LANES] = d_next[i];
  }
}

void score() {
  UNROLL for (uint j = 0; j < STEP; j += FRAGMENT_N) {
    Sums scores = Sums(0), slopes = Sums(0);
    UNROLL for (uint i = 0; i < DEPTH / FRAGMENT_K; ++i) {
      Right other;
      coopMatLoad(other, c_tile, j * PITCH + i * FRAGMENT_K / 8, PITCH, COLUMN_MAJOR);
      scores = coopMatMulAdd(a[i], other, scores);
      coopMatLoad(other, d_tile, j * PITCH + i * FRAGMENT_K / 8, PITCH, COLUMN_MAJOR);
      slopes = coopMatMulAdd(b[i], other, slopes);
    }
    coopMatStore(scores, work, base + j / 4, WORK_PITCH, ROW_MAJOR);
    coopMatStore(slopes, work, base + (STEP + j) / 4, WORK_PITCH, ROW_MAJOR);
  }
}

void weigh(uint first) {
  vec8 scores[OCTETS], slopes[OCTETS];
  float largest = top;
  UNROLL for (uint i = 0; i < OCTETS; ++i) {
    const uint octet = lane * OCTETS + i;
    scores[i] = p.scale * LOG2_E * work_octet(2 * octet);
    slopes[i] = work_octet(STEP / 4 + 2 * octet);
    UNROLL for (uint j = 0; j < 8; ++j) {
      const vec2 offsets = BY_KEYS ? statistics[8 * octet + j] : vec2(0, expected);
      scores[i][j / 4][j % 4] = is_visible(own, first + 8 * octet + j) ? scores[i][j / 4][j % 4] - offsets.x : -INFINITY;
      slopes[i][j / 4][j % 4] -= offsets.y;
      largest = max(largest, scores[i][j / 4][j % 4]);
    }
  }
  const float centre = BY_KEYS ? 0 : team_max(largest, TEAM);
  SUBGROUP_SYNC();
  if (!BY_KEYS) {
    const float decay = exp2(top - centre);
    top = centre;
    total *= decay;
    if (lane == 0) decays[(own - first_own) / 4][(own - first_own) % 4] = decay;
  }
  UNROLL for (uint i = 0; i < OCTETS; ++i) {
    const vec8 weights = vec8(exp2(scores[i][0] - centre), exp2(scores[i][1] - centre)), ds = times8(weights, slopes[i]);
    total += sum8(weights);
    largest_slope = max(largest_slope, max(largest_magnitude(ds[0]), largest_magnitude(ds[1])));
    work[mine + lane * OCTETS + i] = packed(ds);
    if (BY_KEYS) work[mine + STEP / 8 + lane * OCTETS + i] = packed(weights);
  }
}

void accumulate() {
  if (!BY_KEYS) {
    Sums decay;  // A stride of 0 repeats the column.
    coopMatLoad(decay, decays, gl_SubgroupID * FRAGMENT_M / 4, 0, COLUMN_MAJOR);
    UNROLL for (uint i = 0; i < DEPTH / FRAGMENT_N; ++i) da[i] = da[i] * decay;
  }
  UNROLL for (uint j = 0; j < STEP; j += FRAGMENT_K) {
    Left ds, weights;
    coopMatLoad(ds, work, base + j / 8, WORK_PITCH, ROW_MAJOR);
    if (BY_KEYS) coopMatLoad(weights, work, base + (STEP + j) / 8, WORK_PITCH, ROW_MAJOR);
    UNROLL for (uint i = 0; i < DEPTH / FRAGMENT_N; ++i) {
      Right other;
      coopMatLoad(other, c_tile, j * PITCH + i * FRAGMENT_N / 8, PITCH, ROW_MAJOR);
      da[i] = coopMatMulAdd(ds, other, da[i]);
      if (!BY_KEYS) continue;
      coopMatLoad(other, d_tile, j * PITCH + i * FRAGMENT_N / 8, PITCH, ROW_MAJOR);
      db[i] = coopMatMulAdd(weights, other, db[i]);
    }
  }
}

void store_work(Pointer to, Rows rows, float scale) {
  SUBGROUP_SYNC();
  UNROLL for (uint i = 0; i < LANES; i += TEAM) {
    if (i + lane >= LANES || own >= own_count) break;
    store8(to, TYPE_F16, row_offset(rows, own, OWN_RUN) + 8 * (i + lane), work_octet(2 * (i + lane)) * scale);
  }
  SUBGROUP_SYNC();
}

void main() {
  if (!find_tile()) return;
  own = first_own + thread_index() / TEAM;
  lane = thread_index() % TEAM;
  base = gl_SubgroupID * FRAGMENT_M * WORK_PITCH;
  mine = thread_index() / TEAM * WORK_PITCH;
  fetch(first_other);
  load_own();
  UNROLL for (uint i = 0; i < DEPTH / FRAGMENT_N; ++i) da[i] = db[i] = Sums(0);

  [[dont_unroll]] for (uint first = first_other; first < other_count; first += STEP) {
    stage();
    if (BY_KEYS) stage_statistics(first);
    barrier();
    if (first + STEP < other_count) fetch(first + STEP);
    score();
    SUBGROUP_SYNC();
    weigh(first);
    SUBGROUP_SYNC();
    accumulate();
    barrier();
  }

  SUBGROUP_SYNC();
  watch(largest_slope);
  total = team_sum(total, TEAM);
  if (!BY_KEYS && lane == 0 && own < own_count) store_statistics(own, top, total, expected);
  UNROLL for (uint i = 0; i < DEPTH / FRAGMENT_N; ++i) coopMatStore(da[i], work, base + i * FRAGMENT_N / 4, WORK_PITCH, ROW_MAJOR);
  store_work(p.da, da_rows, BY_KEYS ? p.scale : p.scale / total);
  if (!BY_KEYS) return;
  UNROLL for (uint i = 0; i < DEPTH / FRAGMENT_N; ++i) coopMatStore(db[i], work, base + i * FRAGMENT_N / 4, WORK_PITCH, ROW_MAJOR);
  store_work(p.db, db_rows, 1);
}
