#version 460
#extension GL_GOOGLE_include_directive : require

// The KHR tier, for f16 operands with aligned rows. The next tile is on its way from memory while subgroups multiply
// fragments of this one out of shared memory.

#include "lib/cooperative.glsl"
#include "lib/common.glsl"
#include "lib/matmul.glsl"

// Shared memory is counted in cells of 16 bytes. One spare cell a row keeps fragment loads free of bank conflicts.
const uint LANES = TILE_K / 8;
const uint LINES = THREADS / LANES;
const uint PITCH = LANES + 1;
const uint STAGE_CELLS = (TILE_M + TILE_N) * PITCH;
const uint SUM_PITCH = SHARE_N / 4 + 1;
const uint SUM_CELLS = THREADS / SUBGROUP * FRAGMENT_M * SUM_PITCH;
const uint CELLS = STAGES * STAGE_CELLS > SUM_CELLS ? STAGES * STAGE_CELLS : SUM_CELLS;
shared uvec4 cells[CELLS];

const uint DOWN = SHARE_M / FRAGMENT_M, ACROSS = SHARE_N / FRAGMENT_N;
const uint A_LOADS = TILE_M / LINES, B_LOADS = TILE_N / LINES;

#define Sums coopmat<float, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_N, gl_MatrixUseAccumulator>
Sums sums[DOWN * ACROSS];
uvec4 a_next[A_LOADS], b_next[B_LOADS];

uvec4 load_cell(Pointer from, uint index, int count) {
  if (count >= 8) return Words4(from).v[index / 8];
  return uvec4(pack_quad(load_up_to4(from, TYPE_F16, index, count, false), TYPE_F16),
               pack_quad(load_up_to4(from, TYPE_F16, index + 4, count - 4, false), TYPE_F16));
}

void fetch(Tile tile, uint first_k) {
  const uint line = thread_index() / LANES, k = first_k + thread_index() % LANES * 8;
  const int count = RAGGED == 1 ? int(p.k) - int(k) : 8;
  // Rows past the end repeat the last one; their sums are never stored.
  UNROLL for (uint i = 0; i < A_LOADS; ++i) {
    a_next[i] = load_cell(p.a, tile.a + min(tile.row + i * LINES + line, p.m - 1) * p.a_stride + k, count);
  }
  UNROLL for (uint i = 0; i < B_LOADS; ++i) {
    b_next[i] = load_cell(p.b, tile.b + min(tile.column + i * LINES + line, p.n - 1) * p.b_stride + k, count);
  }
}

void stage(uint base) {
  const uint at = base + thread_index() / LANES * PITCH + thread_index() % LANES;
  UNROLL for (uint i = 0; i < A_LOADS; ++i) cells[at + i * LINES * PITCH] = a_next[i];
  UNROLL for (uint i = 0; i < B_LOADS; ++i) cells[at + (TILE_M + i * LINES) * PITCH] = b_next[i];
}

void multiply(uint base, uint row, uint column) {
  UNROLL for (uint k = 0; k < TILE_K; k += FRAGMENT_K) {
    coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_K, FRAGMENT_N, gl_MatrixUseB> b[ACROSS];
    UNROLL for (uint j = 0; j < ACROSS; ++j) {
      coopMatLoad(b[j], cells, base + (TILE_M + column + j * FRAGMENT_N) * PITCH + k / 8, PITCH, COLUMN_MAJOR);
    }
    UNROLL for (uint i = 0; i < DOWN; ++i) {
      coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_K, gl_MatrixUseA> a;
      coopMatLoad(a, cells, base + (row + i * FRAGMENT_M) * PITCH + k / 8, PITCH, ROW_MAJOR);
      UNROLL for (uint j = 0; j < ACROSS; ++j) sums[i * ACROSS + j] = coopMatMulAdd(a, b[j], sums[i * ACROSS + j]);
    }
  }
}

// Fragments are opaque, so sums pass through shared memory to reach threads that know their place.
void finish(Tile tile, uint row, uint column) {
  const uint base = gl_SubgroupID * FRAGMENT_M * SUM_PITCH;
  const uint quads = SHARE_N / 4;
  UNROLL for (uint i = 0; i < DOWN; ++i) {
    UNROLL for (uint j = 0; j < ACROSS; ++j) {
      coopMatStore(sums[i * ACROSS + j], cells, base + j * FRAGMENT_N / 4, SUM_PITCH, ROW_MAJOR);
    }
    SUBGROUP_SYNC();
    for (uint first = 0; first < FRAGMENT_M * quads; first += SUBGROUP) {
      const uint r = (first + gl_SubgroupInvocationID) / quads, q = (first + gl_SubgroupInvocationID) % quads;
      if (r < FRAGMENT_M) finish4(tile, row + i * FRAGMENT_M + r, column + 4 * q, uintBitsToFloat(cells[base + r * SUM_PITCH + q]));
    }
    SUBGROUP_SYNC();
  }
}

void main() {
  Tile tile;
  if (!find_tile(tile)) return;
  const uint row = gl_SubgroupID / (TILE_N / SHARE_N) * SHARE_M, column = gl_SubgroupID % (TILE_N / SHARE_N) * SHARE_N;
  UNROLL for (uint i = 0; i < DOWN * ACROSS; ++i) sums[i] = Sums(0);

  fetch(tile, 0);
  uint base = 0;
  for (uint first_k = 0; first_k < p.k; first_k += TILE_K) {
    stage(base);
    barrier();
    if (first_k + TILE_K < p.k) fetch(tile, first_k + TILE_K);
    multiply(base, row, column);
    if (STAGES == 1) {
      barrier();
    } else {
      base = STAGE_CELLS - base;
    }
  }
  if (STAGES > 1) barrier();
  finish(tile, row, column);
}
