#version 460
#extension GL_GOOGLE_include_directive : require

// The cooperative-matrix tiers, for a few dozen rows, where time is the latency of memory. Subgroups split K and load
// fragments straight from memory, STAGES steps at once; their sums meet in shared memory.
// It needs aligned f16 rows, a whole tile of results, and k a multiple of TILE_K = subgroups * STAGES * FRAGMENT_K.

#include "lib/cooperative.glsl"
#include "lib/common.glsl"
#include "lib/matmul.glsl"

const uint SUBGROUPS = THREADS / SUBGROUP;
const uint DOWN = TILE_M / FRAGMENT_M, ACROSS = TILE_N / FRAGMENT_N;
const uint QUADS = TILE_N / 4;
shared vec4 partials[SUBGROUPS * TILE_M * QUADS];

#define Sums coopmat<float, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_N, gl_MatrixUseAccumulator>

void main() {
  Tile tile;
  if (!find_tile(tile)) return;
  // An edge tile moves inwards, where nothing needs a bounds check. It rewrites some values with the same bits.
  tile.row = min(tile.row, p.m - TILE_M);
  tile.column = min(tile.column, p.n - TILE_N);

  Sums sums[DOWN * ACROSS];
  UNROLL for (uint i = 0; i < DOWN * ACROSS; ++i) sums[i] = Sums(0);
  [[dont_unroll]] for (uint first_k = gl_SubgroupID * STAGES * FRAGMENT_K; first_k < p.k; first_k += TILE_K) {
    coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_K, gl_MatrixUseA> a[STAGES * DOWN];
    coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_K, FRAGMENT_N, gl_MatrixUseB> b[STAGES * ACROSS];
    UNROLL for (uint i = 0; i < STAGES * ACROSS; ++i) {
      const uint at = tile.b + (tile.column + i % ACROSS * FRAGMENT_N) * p.b_stride + first_k + i / ACROSS * FRAGMENT_K;
      coopMatLoad(b[i], Words4(p.b).v, at / 8, p.b_stride / 8, COLUMN_MAJOR);
    }
    UNROLL for (uint i = 0; i < STAGES * DOWN; ++i) {
      const uint at = tile.a + (tile.row + i % DOWN * FRAGMENT_M) * p.a_stride + first_k + i / DOWN * FRAGMENT_K;
      coopMatLoad(a[i], Words4(p.a).v, at / 8, p.a_stride / 8, ROW_MAJOR);
    }
    UNROLL for (uint step = 0; step < STAGES; ++step) {
      UNROLL for (uint i = 0; i < DOWN * ACROSS; ++i) {
        sums[i] = coopMatMulAdd(a[step * DOWN + i / ACROSS], b[step * ACROSS + i % ACROSS], sums[i]);
      }
    }
  }

  UNROLL for (uint i = 0; i < DOWN * ACROSS; ++i) {
    const uint at = (gl_SubgroupID * TILE_M + i / ACROSS * FRAGMENT_M) * QUADS + i % ACROSS * FRAGMENT_N / 4;
    coopMatStore(sums[i], partials, at, QUADS, ROW_MAJOR);
  }
  barrier();
  for (uint quad = thread_index(); quad < TILE_M * QUADS; quad += THREADS) {
    vec4 total = vec4(0);
    UNROLL for (uint s = 0; s < SUBGROUPS; ++s) total += partials[s * TILE_M * QUADS + quad];
    finish4(tile, quad / QUADS, quad % QUADS * 4, total);
  }
}
