#version 460
#extension GL_GOOGLE_include_directive : require

// The portable tier: 16 x 16 threads, each with a block of f32 sums in registers, over tiles in shared memory.
// STAGES steps of K are unrolled.

#include "lib/common.glsl"
#include "lib/matmul.glsl"

const uint SIDE = 16;
const uint QUADS_M = TILE_M / SIDE / 4, QUADS_N = TILE_N / SIDE / 4;
const uint LANES = TILE_K / 4;  // Threads that load one row.
const uint LINES = THREADS / LANES;

// Stored with k outermost, so that four rows are one read.
shared vec4 a_tile[TILE_K][TILE_M / 4 + 1];
shared vec4 b_tile[TILE_K][TILE_N / 4 + 1];

vec4 a_next[TILE_M / LINES], b_next[TILE_N / LINES];
vec4 sums[QUADS_M * 4 * QUADS_N];

void fetch(Tile tile, uint first_k) {
  const uint line = thread_index() / LANES, k = first_k + thread_index() % LANES * 4;
  const int count = RAGGED == 1 ? int(p.k) - int(k) : 4;
  // Rows past the end repeat the last one; their sums are never stored.
  UNROLL for (uint i = 0; i < TILE_M / LINES; ++i) {
    const uint row = min(tile.row + i * LINES + line, p.m - 1);
    a_next[i] = load_up_to4(p.a, A_TYPE, tile.a + row * p.a_stride + k, count, IN_ALIGNED);
  }
  UNROLL for (uint i = 0; i < TILE_N / LINES; ++i) {
    const uint row = min(tile.column + i * LINES + line, p.n - 1);
    b_next[i] = load_up_to4(p.b, B_TYPE, tile.b + row * p.b_stride + k, count, IN_ALIGNED);
  }
}

void stage() {
  const uint line = thread_index() / LANES, k = thread_index() % LANES * 4;
  UNROLL for (uint j = 0; j < 4; ++j) {
    UNROLL for (uint i = 0; i < TILE_M / LINES; ++i) a_tile[k + j][(i * LINES + line) / 4][line % 4] = a_next[i][j];
    UNROLL for (uint i = 0; i < TILE_N / LINES; ++i) b_tile[k + j][(i * LINES + line) / 4][line % 4] = b_next[i][j];
  }
}

void multiply(uint k, uint x, uint y) {
  UNROLL for (uint i = 0; i < QUADS_M; ++i) {
    const vec4 a = a_tile[k][i * SIDE + y];
    UNROLL for (uint j = 0; j < QUADS_N; ++j) {
      const vec4 b = b_tile[k][j * SIDE + x];
      UNROLL for (uint r = 0; r < 4; ++r) sums[(i * 4 + r) * QUADS_N + j] += a[r] * b;
    }
  }
}

void main() {
  Tile tile;
  if (!find_tile(tile)) return;
  const uint x = thread_index() % SIDE, y = thread_index() / SIDE;

  UNROLL for (uint i = 0; i < QUADS_M * 4 * QUADS_N; ++i) sums[i] = vec4(0);

  fetch(tile, 0);
  for (uint first_k = 0; first_k < p.k; first_k += TILE_K) {
    stage();
    barrier();
    if (first_k + TILE_K < p.k) fetch(tile, first_k + TILE_K);
    [[dont_unroll]] for (uint k = 0; k < TILE_K; k += STAGES) {
      UNROLL for (uint step = 0; step < STAGES; ++step) multiply(k + step, x, y);
    }
    barrier();
  }

  UNROLL for (uint i = 0; i < QUADS_M * 4; ++i) {
    UNROLL for (uint j = 0; j < QUADS_N; ++j) {
      finish4(tile, (i / 4 * SIDE + y) * 4 + i % 4, (j * SIDE + x) * 4, sums[i * QUADS_N + j]);
    }
  }
}
