#version 460
#extension GL_GOOGLE_include_directive : require

// The KHR tier, for f16 operands with aligned rows. The next tile is on its way from memory while subgroups multiply
// fragments of this one out of shared memory. With 2 STAGES there are two buffers there; with 3, two tiles are also
// on their way at once.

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
const uint BUFFERS = STAGES > 1 ? 2 : 1, AHEAD = STAGES > 2 ? 2 : 1;
const uint CELLS = BUFFERS * STAGE_CELLS > SUM_CELLS ? BUFFERS * STAGE_CELLS : SUM_CELLS;
shared uvec4 cells[CELLS];

const uint DOWN = SHARE_M / FRAGMENT_M, ACROSS = SHARE_N / FRAGMENT_N;
const uint A_LOADS = TILE_M / LINES, B_LOADS = TILE_N / LINES;

#define Sums coopmat<float, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_N, gl_MatrixUseAccumulator>
Sums sums[DOWN * ACROSS];
uvec4 a_next[AHEAD][A_LOADS], b_next[AHEAD][B_LOADS];

uvec4 load_cell(Pointer from, uint index, int count) {
  if (count >= 8) return Words4(from).v[index / 8];
  return uvec4(pack_quad(load_up_to4(from, TYPE_F16, index, count, false), TYPE_F16),
               pack_quad(load_up_to4(from, TYPE_F16, index + 4, count - 4, false), TYPE_F16));
}

void fetch(uint slot, Tile tile, uint first_k) {
  const uint line = thread_index() / LANES, k = first_k + thread_index() % LANES * 8;
  const int count = RAGGED == 1 ? int(p.k) - int(k) : 8;
  // Rows past the end repeat the last one; their sums are never stored.
  UNROLL for (uint i = 0; i < A_LOADS; ++i) {
    a_next[slot][i] = load_cell(p.a, tile.a + min(tile.row + i * LINES + line, p.m - 1) * p.a_stride + k, count);
  }
  UNROLL for (uint i = 0; i < B_LOADS; ++i) {
    b_next[slot][i] = load_cell(p.b, tile.b + min(tile.column + i * LINES + line, p.n - 1) * p.b_stride + k, count);
  }
}

void stage(uint slot, uint base) {
  const uint at = base + thread_index() / LANES * PITCH + thread_index() % LANES;
  UNROLL for (uint i = 0; i < A_LOADS; ++i) cells[at + i * LINES * PITCH] = a_next[slot][i];
  UNROLL for (uint i = 0; i < B_LOADS; ++i) cells[at + (TILE_M + i * LINES) * PITCH] = b_next[slot][i];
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
uint spill(uint down) {
  const uint base = gl_SubgroupID * FRAGMENT_M * SUM_PITCH;
  SUBGROUP_SYNC();
  UNROLL for (uint j = 0; j < ACROSS; ++j) {
    coopMatStore(sums[down * ACROSS + j], cells, base + j * FRAGMENT_N / 4, SUM_PITCH, ROW_MAJOR);
  }
  SUBGROUP_SYNC();
  return base;
}

void finish_any(Tile tile, uint row, uint column) {
  const uint quads = SHARE_N / 4;
  UNROLL for (uint i = 0; i < DOWN; ++i) {
    const uint base = spill(i);
    for (uint at = gl_SubgroupInvocationID; at < FRAGMENT_M * quads; at += SUBGROUP) {
      const uint r = at / quads, q = at % quads;
      finish4(tile, row + i * FRAGMENT_M + r, column + 4 * q, uintBitsToFloat(cells[base + r * SUM_PITCH + q]));
    }
  }
}

// Each thread keeps to eight columns, so it loads its bias once, and all its residuals before it needs any.
const uint OCTETS = SHARE_N / 8;
const uint PASS_ROWS = SUBGROUP / OCTETS > 0 ? SUBGROUP / OCTETS : 1;
const uint PASSES = (FRAGMENT_M + PASS_ROWS - 1) / PASS_ROWS;

void finish_aligned(Tile tile, uint row, uint column) {
  const uint line = gl_SubgroupInvocationID / OCTETS, octet = gl_SubgroupInvocationID % OCTETS;
  row += tile.row + line;
  column += tile.column + 8 * octet;
  const uint safe_column = min(column, p.n - 8);
  const vec8 bias = HAS_BIAS ? load8(p.bias, TYPE_F32, safe_column) : vec8(0);
  Packed8 residuals[DOWN * PASSES];
  UNROLL for (uint i = 0; HAS_RESIDUAL && i < DOWN * PASSES; ++i) {
    const uint r = min(row + i / PASSES * FRAGMENT_M + i % PASSES * PASS_ROWS, p.m - 1);
    residuals[i] = load_packed8(p.residual, RESIDUAL_TYPE, tile.residual + r * p.residual_stride + safe_column);
  }
  UNROLL for (uint i = 0; i < DOWN; ++i) {
    const uint base = spill(i);
    UNROLL for (uint pass = 0; pass < PASSES; ++pass) {
      const uint r = row + i * FRAGMENT_M + pass * PASS_ROWS;
      if (line >= FRAGMENT_M || r >= p.m || column >= p.n) continue;
      const uint at = base + (pass * PASS_ROWS + line) * SUM_PITCH + 2 * octet;
      vec8 y = vec8(uintBitsToFloat(cells[at]), uintBitsToFloat(cells[at + 1])) * p.scale + bias;
      y = vec8(activate(ACTIVATION, y[0], p.alpha), activate(ACTIVATION, y[1], p.alpha));
      if (HAS_RESIDUAL) y += unpack8(residuals[i * PASSES + pass], RESIDUAL_TYPE);
      store8(p.result, OUT_TYPE, tile.result + r * p.result_stride + column, y);
    }
  }
}

void main() {
  Tile tile;
  if (!find_tile(tile)) return;
  const uint row = gl_SubgroupID / (TILE_N / SHARE_N) * SHARE_M, column = gl_SubgroupID % (TILE_N / SHARE_N) * SHARE_N;
  UNROLL for (uint i = 0; i < DOWN * ACROSS; ++i) sums[i] = Sums(0);

  UNROLL for (uint i = 0; i < AHEAD; ++i) {
    if (i * TILE_K < p.k) fetch(i, tile, i * TILE_K);
  }
  [[dont_unroll]] for (uint first_k = 0; first_k < p.k; first_k += BUFFERS * TILE_K) {
    UNROLL for (uint i = 0; i < BUFFERS; ++i) {
      const uint k = first_k + i * TILE_K;
      if (k >= p.k) break;
      stage(i % AHEAD, i * STAGE_CELLS);
      if (k + AHEAD * TILE_K < p.k) fetch(i % AHEAD, tile, k + AHEAD * TILE_K);
      barrier();
      multiply(i * STAGE_CELLS, row, column);
      if (BUFFERS == 1) barrier();
    }
  }
  if (BUFFERS > 1) barrier();
  if (OUT_ALIGNED && OCTETS <= SUBGROUP) {
    finish_aligned(tile, row, column);
  } else {
    finish_any(tile, row, column);
  }
}
