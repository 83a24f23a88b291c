#version 460
#extension GL_GOOGLE_include_directive : require

// The portable tier: each thread has SHARE_M x SHARE_N sums in registers, over tiles in shared memory. STAGES entries
// of K are unrolled. Built with HALF, it multiplies pairs of f16, and adds each run of STAGES products to the f32 sums.

#ifdef HALF
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define Quad f16vec4
#else
#define Quad vec4
#endif
#include "lib/common.glsl"
#include "lib/matmul.glsl"
#include "lib/matmul_loads.glsl"

const uint DOWN = TILE_M / SHARE_M, ACROSS = TILE_N / SHARE_N;  // Threads.
const uint QUADS_M = SHARE_M / 4, QUADS_N = SHARE_N / 4;

// K is outermost, so that four rows are one read. A gap after every 8 entries of K spreads the stores over the banks.
const uint GAP = TILE_K < 64 ? 64 / TILE_K : 1;
shared Quad a_tile[TILE_K * TILE_M / 4 + TILE_K / 8 * GAP];
shared Quad b_tile[TILE_K * TILE_N / 4 + TILE_K / 8 * GAP];
uint line_of(uint k, uint rows) { return k * (rows / 4) + k / 8 * GAP; }

vec4 sums[SHARE_M * QUADS_N];
uint x, y;

#define STAGE(to, form, rows, at, values)                                                          \
  if (form == FORM_COLUMNS) {                                                                      \
    UNROLL for (uint j = 0; j < 2; ++j) to[line_of(at.y, rows) + at.x / 4 + j] = Quad(values[j]);  \
  } else {                                                                                         \
    const uint first = line_of(at.y, rows) + at.x / 4;                                             \
    UNROLL for (uint j = 0; j < 8; ++j) to[first + j * (rows / 4)][at.x % 4] = Quad(values[j / 4])[j % 4]; \
  }

vec4 sloped(vec4 v) {
  return mix(v, SLOPE_BITS == 0 ? vec4(0) : v * uintBitsToFloat(SLOPE_BITS), lessThan(v, vec4(0)));
}

void stage() {
  UNROLL for (uint i = 0; i < A_LOADS; ++i) {
    if (!has_cell(i, A_CELLS)) continue;
    const uvec2 at = place_of(i, A_LAYOUT, TILE_M);
    vec8 values = unpack8(next_of_a(i), A_TYPE);
    if (HAS_SLOPE) values = vec8(sloped(values[0]), sloped(values[1]));
    STAGE(a_tile, A_LAYOUT, TILE_M, at, values)
  }
  UNROLL for (uint i = 0; i < B_LOADS; ++i) {
    if (!has_cell(i, B_CELLS)) continue;
    const uvec2 at = place_of(i, B_FORM, TILE_N);
    const vec8 values = unpack8(b_next[i], B_TYPE);
    STAGE(b_tile, B_FORM, TILE_N, at, values)
  }
}

// Adds the products of entry first_k + k. `first_k` is a multiple of 8 unless `k` is 0.
#define MULTIPLY(Type, to, first_k, k)                                                            \
  UNROLL for (uint i = 0; i < QUADS_M; ++i) {                                                     \
    const Type a = Type(a_tile[line_of(first_k, TILE_M) + line_of(k, TILE_M) + i * DOWN + y]);    \
    UNROLL for (uint j = 0; j < QUADS_N; ++j) {                                                   \
      const Type b = Type(b_tile[line_of(first_k, TILE_N) + line_of(k, TILE_N) + j * ACROSS + x]); \
      UNROLL for (uint r = 0; r < 4; ++r) to[(i * 4 + r) * QUADS_N + j] = fma(Type(a[r]), b, to[(i * 4 + r) * QUADS_N + j]);              \
    }                                                                                             \
  }

void multiply_in_f32(uint run) {
  [[dont_unroll]] for (uint first_k = 0; first_k < TILE_K; first_k += run) {
    UNROLL for (uint k = 0; k < run; ++k) MULTIPLY(vec4, sums, first_k, k)
  }
}

#ifdef HALF
void multiply(bool in_f32) {
  if (in_f32) {
    multiply_in_f32(1);
    return;
  }
  [[dont_unroll]] for (uint first_k = 0; first_k < TILE_K; first_k += STAGES) {
    f16vec4 run[SHARE_M * QUADS_N];
    UNROLL for (uint i = 0; i < SHARE_M * QUADS_N; ++i) run[i] = f16vec4(0);
    UNROLL for (uint k = 0; k < STAGES; ++k) MULTIPLY(f16vec4, run, first_k, k)
    UNROLL for (uint i = 0; i < SHARE_M * QUADS_N; ++i) sums[i] += vec4(run[i]);
  }
}

shared bool some_sum_is_not_finite;

// A run can overflow where the whole sum would not. The workgroup then does its tile again in f32.
bool must_repeat() {
  if (thread_index() == 0) some_sum_is_not_finite = false;
  barrier();
  vec4 total = vec4(0);
  UNROLL for (uint i = 0; i < SHARE_M * QUADS_N; ++i) total += sums[i];
  if ((floatBitsToUint(dot(total, vec4(1))) & 0x7F800000u) == 0x7F800000u) some_sum_is_not_finite = true;
  barrier();
  return some_sum_is_not_finite;
}
#else
void multiply(bool in_f32) { multiply_in_f32(STAGES); }
bool must_repeat() { return false; }
#endif

void main() {
  if (!find_tile()) return;
  x = thread_index() % ACROSS;
  y = thread_index() / ACROSS;
  find_windows();

  for (bool is_repeat = false;; is_repeat = true) {
    UNROLL for (uint i = 0; i < SHARE_M * QUADS_N; ++i) sums[i] = vec4(0);
    fetch(0, tile.first_k);
    for (uint k = tile.first_k; k < tile.end_k; k += TILE_K) {
      stage();
      barrier();
      fetch(0, k + TILE_K);
      multiply(is_repeat);
      barrier();
    }
    if (is_repeat || !must_repeat()) break;
  }

  UNROLL for (uint i = 0; i < SHARE_M; ++i) {
    UNROLL for (uint j = 0; j < QUADS_N; ++j) {
      finish4((i / 4 * DOWN + y) * 4 + i % 4, (j * ACROSS + x) * 4, sums[i * QUADS_N + j]);
    }
  }
}
