#version 460
#extension GL_GOOGLE_include_directive : require

// The NV tier, whose matrices can be reduced and converted, so that scores never leave them. Each subgroup owns SHARE
// queries, and the result is f16.

#include "lib/cooperative.glsl"
#extension GL_NV_cooperative_matrix2 : require
#include "lib/common.glsl"
#include "lib/attention.glsl"
#include "lib/attention_tiles.glsl"

const uint SHARE = TILE_Q / (THREADS / SUBGROUP);
const uint ROW_LOADS = SHARE * LANES / SUBGROUP;
shared uvec4 rows[TILE_Q * PITCH];  // The queries, and then the results.

#define Matrix(type, height, width, use) coopmat<type, gl_ScopeSubgroup, height, width, use>
#define Scores Matrix(float, SHARE, TILE_K, gl_MatrixUseAccumulator)
#define Results Matrix(float, SHARE, DEPTH, gl_MatrixUseAccumulator)
// One number for each query, repeated across a fragment.
#define Column Matrix(float, SHARE, FRAGMENT_N, gl_MatrixUseAccumulator)
#define BY_ROW gl_CooperativeMatrixReduceRowNV

uint own_query, first_key;

float larger(const in float a, const in float b) { return max(a, b); }
float plus(const in float a, const in float b) { return a + b; }
float either(const in float a, const in float b) { return a; }
float raised(const in uint row, const in uint column, const in float a, const in float b) { return max(a, b); }
float power_of_two(const in uint row, const in uint column, const in float x) { return exp2(x); }
float reciprocal(const in uint row, const in uint column, const in float x) { return normalizer(x); }
float masked(const in uint row, const in uint column, const in float x) { return masked_score(x, own_query + row, first_key + column); }

void main() {
  if (!find_tile()) return;
  own_query = first_query + gl_SubgroupID * SHARE;
  const uint base = gl_SubgroupID * SHARE * PITCH;
  fetch(0);
  UNROLL for (uint i = 0; i < ROW_LOADS; ++i) {
    const uint cell = i * SUBGROUP + gl_SubgroupInvocationID, query = min(own_query + cell / LANES, p.queries - 1);
    rows[base + cell / LANES * PITCH + cell % LANES] = Words4(p.q).v[row_offset(q_rows, query, QUERY_RUN) / 8 + cell % LANES];
  }
  SUBGROUP_SYNC();
  Matrix(float16_t, SHARE, DEPTH, gl_MatrixUseA) q;
  coopMatLoad(q, rows, base, PITCH, ROW_MAJOR);

  Results results = Results(0);
  Column top = Column(LOWEST), total = Column(0);
  [[dont_unroll]] for (first_key = 0; first_key < key_count; first_key += TILE_K) {
    stage();
    barrier();
    fetch(first_key + TILE_K);
    if (own_query < p.queries) {
      Matrix(float16_t, DEPTH, TILE_K, gl_MatrixUseB) k;
      coopMatLoad(k, k_tile, 0, PITCH, COLUMN_MAJOR);
      Scores scores = coopMatMulAdd(q, k, Scores(0)) * p.scale;
      if (HAS_MASK || CAUSAL || first_key + TILE_K > key_count) coopMatPerElementNV(scores, scores, masked);

      Column new_top, decay, weight;
      coopMatReduceNV(new_top, scores, BY_ROW, larger);
      coopMatPerElementNV(new_top, new_top, raised, top);
      coopMatPerElementNV(decay, top - new_top, power_of_two);
      top = new_top;
      Scores tops;
      coopMatReduceNV(tops, top, BY_ROW, either);
      coopMatPerElementNV(scores, scores - tops, power_of_two);
      coopMatReduceNV(weight, scores, BY_ROW, plus);
      total = total * decay + weight;

      Results decays;
      coopMatReduceNV(decays, decay, BY_ROW, either);
      Matrix(float16_t, TILE_K, DEPTH, gl_MatrixUseB) v;
      coopMatLoad(v, v_tile, 0, PITCH, ROW_MAJOR);
      results = coopMatMulAdd(Matrix(float16_t, SHARE, TILE_K, gl_MatrixUseA)(scores), v, results * decays);
    }
    barrier();
  }

  Results scales;
  coopMatPerElementNV(total, total, reciprocal);
  coopMatReduceNV(scales, total, BY_ROW, either);
  coopMatStore(Matrix(float16_t, SHARE, DEPTH, gl_MatrixUseAccumulator)(results * scales), rows, base, PITCH, ROW_MAJOR);
  SUBGROUP_SYNC();
  UNROLL for (uint i = 0; i < ROW_LOADS; ++i) {
    const uint cell = i * SUBGROUP + gl_SubgroupInvocationID, query = own_query + cell / LANES;
    if (query >= p.queries) continue;
    Words4(p.result).v[row_offset(result_rows, query, QUERY_RUN) / 8 + cell % LANES] = rows[base + cell / LANES * PITCH + cell % LANES];
  }
}
