#version 460
#extension GL_GOOGLE_include_directive : require

// For a few dozen rows of f16. A workgroup makes one fragment's rows of 1 or 2 COLUMNS, and its subgroups split K
// in at most 8 runs of 32. So a row's team is four threads from each subgroup.

#include "lib/cooperative.glsl"
#include "lib/common.glsl"
#include "lib/matvec.glsl"

const uint SUBGROUPS = THREADS / SUBGROUP;
const uint HEIGHT = FRAGMENT_M, WIDTH = COLUMNS * FRAGMENT_N;
const uint LINES = SUBGROUP / 4;  // The rows that one load of a subgroup covers.
const uint A_LOADS = HEIGHT / LINES, B_LOADS = WIDTH / LINES;
const uint RESULTS = (HEIGHT * WIDTH + THREADS - 1) / THREADS;

// Each subgroup's part holds a run of both operands, with a spare cell a row against bank conflicts; and then its sums.
const uint PITCH = 5;
const uint PART = (HEIGHT + WIDTH) * PITCH;
shared uvec4 parts[SUBGROUPS * PART];
shared vec2 moments[NORMALIZES ? SUBGROUPS * HEIGHT : 1];

#define Left coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_K, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_K, FRAGMENT_N, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_N, gl_MatrixUseAccumulator>

Packed8 a[CELLS * A_LOADS], b[CELLS * B_LOADS];
uint first_row, line;

// Rows and columns past the end repeat the last one; their sums are never stored.
uint start_of_row(uint load) { return min(first_row + load * LINES + line, p.m - 1) * p.a_stride; }

// Of each row, for its moments.
float origins[A_LOADS];

void load_rows() {
  if (POLLS) wait_for_entry(p.a, start_of_row(0));
  uint unwritten;
  do {
    unwritten = 0;
    UNROLL for (uint i = 0; i < CELLS * A_LOADS; ++i) a[i] = load_or_peek(p.a, TYPE_F16, start_of_row(i % A_LOADS) + k_of(i / A_LOADS));
    UNROLL for (uint r = 0; r < (NORMALIZES ? A_LOADS : 0); ++r) {
      const uint bits = POLLS ? peek1(p.a, start_of_row(r)) : uint(Shorts(p.a).v[start_of_row(r)]);
      unwritten |= uint(bits == UNWRITTEN);
      origins[r] = unpackHalf2x16(bits).x;
    }
    UNROLL for (uint i = 0; i < CELLS * A_LOADS; ++i) unwritten |= unwritten_in(a[i].low);
  } while (POLLS && subgroupAny(unwritten != 0) && may_poll_again());
}

uvec4 packed(vec8 x) { return uvec4(pack_quad(x[0], TYPE_F16), pack_quad(x[1], TYPE_F16)); }

// Moments about a row's first entry need one pass, and lose at most a factor of k in precision.
void normalize_rows(bool stores) {
  UNROLL for (uint r = 0; r < A_LOADS; ++r) {
    vec2 sums = vec2(0);
    UNROLL for (uint i = 0; i < CELLS; ++i) {
      const vec8 d = unpack8(a[i * A_LOADS + r], TYPE_F16) - origins[r];
      sums += mix(vec2(0), vec2(sum8(d), dot8(d, d)), bvec2(has_cell(i)));
    }
    sums += subgroupShuffleXor(sums, 1);
    sums += subgroupShuffleXor(sums, 2);
    if (lane % 4 == 0) moments[gl_SubgroupID * HEIGHT + r * LINES + line] = sums;
  }
  barrier();
  UNROLL for (uint r = 0; r < A_LOADS; ++r) {
    vec2 means = vec2(0);
    UNROLL for (uint s = 0; s < SUBGROUPS; s += 4) {
      if (s + lane % 4 < SUBGROUPS) means += moments[(s + lane % 4) * HEIGHT + r * LINES + line];
    }
    means += subgroupShuffleXor(means, 1);
    means = (means + subgroupShuffleXor(means, 2)) * (1.0 / p.k);
    const float scale = inversesqrt(max(means.y - means.x * means.x, 0) + uintBitsToFloat(EPSILON_BITS));
    UNROLL for (uint i = 0; i < CELLS; ++i) {
      const vec8 y = times8((unpack8(a[i * A_LOADS + r], TYPE_F16) - (origins[r] + means.x)) * scale, gains[i]) + biases[i];
      watch(max(largest_magnitude(y[0]), largest_magnitude(y[1])));
      a[i * A_LOADS + r].low = packed(y);
    }
  }
  if (!stores) return;
  UNROLL for (uint i = 0; i < CELLS * A_LOADS; ++i) {
    const uint row = first_row + i % A_LOADS * LINES + line;
    if (row < p.m && has_cell(i / A_LOADS)) Words4(p.normalized).v[(row * p.normalized_stride + k_of(i / A_LOADS)) / 8] = a[i].low;
  }
}

void stage(uint cell) {
  const uint at = gl_SubgroupID * PART + line * PITCH + lane % 4;
  UNROLL for (uint r = 0; r < A_LOADS; ++r) parts[at + r * LINES * PITCH] = has_cell(cell) ? a[cell * A_LOADS + r].low : uvec4(0);
  UNROLL for (uint c = 0; c < B_LOADS; ++c) {
    const Packed8 weights = b[cell * B_LOADS + c];
    const uvec4 halves = B_TYPE == TYPE_F16 ? weights.low : packed(unpack8(weights, B_TYPE));
    parts[at + (HEIGHT + c * LINES) * PITCH] = has_cell(cell) ? halves : uvec4(0);
  }
}

void load_residuals(Result results[RESULTS], out float residuals[RESULTS]) {
  bool is_waiting;
  do {
    is_waiting = false;
    UNROLL for (uint i = 0; i < RESULTS; ++i) residuals[i] = peek_residual(results[i], is_waiting);
  } while (is_waiting && may_poll_again());
}

Sums left, right;

void multiply_run(uint cell) {
  if (cell >= CELLS) return;
  const uint base = gl_SubgroupID * PART;
  stage(cell);
  SUBGROUP_SYNC();
  UNROLL for (uint step = 0; step < 32 / FRAGMENT_K; ++step) {
    const uint at = base + step * FRAGMENT_K / 8;
    Left a0;
    Right b0, b1;
    coopMatLoad(a0, parts, at, PITCH, ROW_MAJOR);
    coopMatLoad(b0, parts, at + HEIGHT * PITCH, PITCH, COLUMN_MAJOR);
    if (COLUMNS > 1) coopMatLoad(b1, parts, at + (HEIGHT + FRAGMENT_N) * PITCH, PITCH, COLUMN_MAJOR);
    left = coopMatMulAdd(a0, b0, left);
    if (COLUMNS > 1) right = coopMatMulAdd(a0, b1, right);
  }
  SUBGROUP_SYNC();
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

  if (!POLLS) load_rows();
  float residuals[RESULTS];
  load_residuals(results, residuals);
  if (POLLS) load_rows();
  if (NORMALIZES) normalize_rows(first_column == 0 && !is_null(p.normalized));

  const uint base = gl_SubgroupID * PART;
  left = right = Sums(0);
  // A loop would not be unrolled, for its barriers, and so would put the cells in memory.
  multiply_run(0), multiply_run(1), multiply_run(2), multiply_run(3);
  multiply_run(4), multiply_run(5), multiply_run(6), multiply_run(7);

  coopMatStore(left, parts, base, WIDTH / 4, ROW_MAJOR);
  if (COLUMNS > 1) coopMatStore(right, parts, base + FRAGMENT_N / 4, WIDTH / 4, ROW_MAJOR);
  barrier();
  UNROLL for (uint i = 0; i < RESULTS; ++i) {
    const uint at = min(i * THREADS + thread_index(), HEIGHT * WIDTH - 1);
    float sum = 0;
    UNROLL for (uint s = 0; s < SUBGROUPS; ++s) sum += uintBitsToFloat(parts[s * PART + at / 4][at % 4]);
    store_result(results[i], sum, residuals[i]);
  }
  signal_consumer();
}
