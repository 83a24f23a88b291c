#version 460
#extension GL_GOOGLE_include_directive : require

// For a few dozen rows of f16. A workgroup makes ROWS x COLUMNS fragments, 1 or 2 each way, and its subgroups split K
// in runs of 32. So a row's team is four threads from each subgroup.

#include "lib/cooperative.glsl"
#include "lib/common.glsl"
#include "lib/matvec.glsl"

const uint SUBGROUPS = THREADS / SUBGROUP;
const uint HEIGHT = ROWS * FRAGMENT_M, WIDTH = COLUMNS * FRAGMENT_N;
const uint LINES = SUBGROUP / 4;  // The rows that one load of a subgroup covers.
const uint A_LOADS = HEIGHT / LINES, B_LOADS = WIDTH / LINES;
const uint AHEAD = NORMALIZES || CELLS < 3 ? CELLS : 3;  // Registers hold this many of a's cells for each row.
const uint RESULTS = (HEIGHT * WIDTH + THREADS - 1) / THREADS;

// Each subgroup's part holds a run of both operands, with a spare cell a row against bank conflicts; and then its sums.
const uint PITCH = 5;
const uint PART = (HEIGHT + WIDTH) * PITCH > HEIGHT * WIDTH / 4 ? (HEIGHT + WIDTH) * PITCH : HEIGHT * WIDTH / 4;
shared uvec4 parts[SUBGROUPS * PART];
shared vec2 moments[NORMALIZES ? SUBGROUPS * HEIGHT : 1];

#define Left coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_K, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_K, FRAGMENT_N, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_N, gl_MatrixUseAccumulator>

Packed8 a[AHEAD * A_LOADS], b[CELLS * B_LOADS];
uint first_row, line;

// Rows and columns past the end repeat the last one; their sums are never stored.
uint start_of_row(uint load) { return min(first_row + load * LINES + line, p.m - 1) * p.a_stride; }

void load_rows(uint cell) {
  UNROLL for (uint r = 0; r < A_LOADS; ++r) a[cell % AHEAD * A_LOADS + r] = load_packed8(p.a, TYPE_F16, start_of_row(r) + k_of(cell));
}

uvec4 packed(vec8 x) { return uvec4(pack_quad(x[0], TYPE_F16), pack_quad(x[1], TYPE_F16)); }

// Moments about a row's first entry need one pass, and lose at most a factor of k in precision.
void normalize_rows(bool stores) {
  float origins[A_LOADS];
  UNROLL for (uint r = 0; r < A_LOADS; ++r) origins[r] = load1(p.a, TYPE_F16, start_of_row(r));
  UNROLL for (uint r = 0; r < A_LOADS; ++r) {
    vec2 sums = vec2(0);
    UNROLL for (uint i = 0; i < AHEAD; ++i) {
      const vec8 d = unpack8(a[i * A_LOADS + r], TYPE_F16) - origins[r];
      sums += has_cell(i) ? vec2(sum8(d), dot8(d, d)) : vec2(0);
    }
    sums += subgroupShuffleXor(sums, 1);
    sums += subgroupShuffleXor(sums, 2);
    if (lane % 4 == 0) moments[gl_SubgroupID * HEIGHT + r * LINES + line] = sums;
  }
  barrier();
  UNROLL for (uint r = 0; r < A_LOADS; ++r) {
    vec2 means = vec2(0);
    UNROLL for (uint s = 0; s < SUBGROUPS; ++s) means += moments[s * HEIGHT + r * LINES + line];
    means /= p.k;
    const float scale = inversesqrt(max(means.y - means.x * means.x, 0) + uintBitsToFloat(EPSILON_BITS));
    const uint row = first_row + r * LINES + line;
    UNROLL for (uint i = 0; i < AHEAD; ++i) {
      const vec8 y = times8((unpack8(a[i * A_LOADS + r], TYPE_F16) - (origins[r] + means.x)) * scale, gains[i]) + biases[i];
      watch(max(largest_magnitude(y[0]), largest_magnitude(y[1])));
      a[i * A_LOADS + r].low = packed(y);
      if (stores && row < p.m && has_cell(i)) store8(p.normalized, NORMALIZED_TYPE, row * p.normalized_stride + k_of(i), y);
    }
  }
}

void stage(uint cell) {
  const uint at = gl_SubgroupID * PART + line * PITCH + lane % 4;
  UNROLL for (uint r = 0; r < A_LOADS; ++r) parts[at + r * LINES * PITCH] = has_cell(cell) ? a[cell % AHEAD * A_LOADS + r].low : uvec4(0);
  UNROLL for (uint c = 0; c < B_LOADS; ++c) {
    const Packed8 weights = b[cell * B_LOADS + c];
    const uvec4 halves = B_TYPE == TYPE_F16 ? weights.low : packed(unpack8(weights, B_TYPE));
    parts[at + (HEIGHT + c * LINES) * PITCH] = has_cell(cell) ? halves : uvec4(0);
  }
}

void main() {
  overflow_flag = p.overflow;
  lane = gl_SubgroupID * 4 + gl_SubgroupInvocationID % 4;
  line = gl_SubgroupInvocationID / 4;
  const uint row_groups = ceil_div(p.m, HEIGHT), first_column = group_index() / row_groups * WIDTH;
  first_row = group_index() % row_groups * HEIGHT;

  UNROLL for (uint i = 0; i < CELLS * B_LOADS; ++i) {
    b[i] = load_packed8(p.b, B_TYPE, min(first_column + i % B_LOADS * LINES + line, p.n - 1) * p.b_stride + k_of(i / B_LOADS));
  }
  Result results[RESULTS];
  UNROLL for (uint i = 0; i < RESULTS; ++i) {
    const uint at = i * THREADS + thread_index();
    results[i] = load_result(at < HEIGHT * WIDTH, first_row + at / WIDTH, first_column + at % WIDTH);
  }
  if (NORMALIZES) load_gains();
  wait_for_producer();

  UNROLL for (uint i = 0; i < AHEAD; ++i) load_rows(i);
  float residuals[RESULTS];
  UNROLL for (uint i = 0; i < RESULTS; ++i) residuals[i] = load_residual(results[i]);
  if (NORMALIZES) normalize_rows(first_column == 0 && !is_null(p.normalized));

  const uint base = gl_SubgroupID * PART;
  Sums s00 = Sums(0), s01 = s00, s10 = s00, s11 = s00;
  UNROLL for (uint i = 0; i < CELLS; ++i) {
    stage(i);
    if (i + AHEAD < CELLS) load_rows(i + AHEAD);
    SUBGROUP_SYNC();
    UNROLL for (uint k = 0; k < 32; k += FRAGMENT_K) {
      Left a0, a1;
      Right b0, b1;
      coopMatLoad(a0, parts, base + k / 8, PITCH, ROW_MAJOR);
      coopMatLoad(b0, parts, base + HEIGHT * PITCH + k / 8, PITCH, COLUMN_MAJOR);
      if (ROWS > 1) coopMatLoad(a1, parts, base + FRAGMENT_M * PITCH + k / 8, PITCH, ROW_MAJOR);
      if (COLUMNS > 1) coopMatLoad(b1, parts, base + (HEIGHT + FRAGMENT_N) * PITCH + k / 8, PITCH, COLUMN_MAJOR);
      s00 = coopMatMulAdd(a0, b0, s00);
      if (COLUMNS > 1) s01 = coopMatMulAdd(a0, b1, s01);
      if (ROWS > 1) s10 = coopMatMulAdd(a1, b0, s10);
      if (ROWS > 1 && COLUMNS > 1) s11 = coopMatMulAdd(a1, b1, s11);
    }
    SUBGROUP_SYNC();
  }

  coopMatStore(s00, parts, base, WIDTH / 4, ROW_MAJOR);
  if (COLUMNS > 1) coopMatStore(s01, parts, base + FRAGMENT_N / 4, WIDTH / 4, ROW_MAJOR);
  if (ROWS > 1) coopMatStore(s10, parts, base + FRAGMENT_M * WIDTH / 4, WIDTH / 4, ROW_MAJOR);
  if (ROWS > 1 && COLUMNS > 1) coopMatStore(s11, parts, base + FRAGMENT_M * WIDTH / 4 + FRAGMENT_N / 4, WIDTH / 4, ROW_MAJOR);
  barrier();
  UNROLL for (uint i = 0; i < RESULTS; ++i) {
    const uint at = min(i * THREADS + thread_index(), HEIGHT * WIDTH - 1);
    float sum = 0;
    UNROLL for (uint s = 0; s < SUBGROUPS; ++s) sum += uintBitsToFloat(parts[s * PART + at / 4][at % 4]);
    store_result(results[i], sum, residuals[i]);
  }
  signal_consumer();
}
