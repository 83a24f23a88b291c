#version 460
#extension GL_GOOGLE_include_directive : require

// The portable tier: a small team keeps QUERIES queries and their results in registers. Each read of shared memory
// serves them all. Built with HALF, it keeps f16 in shared memory, and weighs each four values in packed f16. Scores
// stay in f32, since the softmax would magnify their rounding.

#ifdef HALF
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define Quad f16vec4
#else
#define Quad vec4
#endif
#include "lib/common.glsl"
#include "lib/attention.glsl"
#include "lib/team.glsl"

const uint TEAM = THREADS * QUERIES / TILE_Q;
const uint K_QUADS = (DEPTH + 4 * TEAM - 1) / (4 * TEAM), V_QUADS = (VALUE_DEPTH + 4 * TEAM - 1) / (4 * TEAM);
shared Quad k_tile[TILE_K * K_QUADS * TEAM];
shared Quad v_tile[TILE_K * V_QUADS * TEAM];

vec4 q[QUERIES * K_QUADS], sums[QUERIES * V_QUADS];
float tops[QUERIES], totals[QUERIES];
uint lane, query;

vec4 load_quad(Pointer from, Rows rows, uint position, uint run, uint quad, uint depth) {
  return load_up_to4(from, IN_TYPE, row_offset(rows, position, run) + 4 * quad, int(depth) - int(4 * quad), ALIGNED);
}

void stage(uint first_key) {
  for (uint i = thread_index(); i < TILE_K * K_QUADS * TEAM; i += THREADS) {
    const uint key = min(first_key + i / (K_QUADS * TEAM), key_count - 1);
    k_tile[i] = Quad(load_quad(p.k, k_rows, key, KEY_RUN, i % (K_QUADS * TEAM), DEPTH));
  }
  for (uint i = thread_index(); i < TILE_K * V_QUADS * TEAM; i += THREADS) {
    const uint key = min(first_key + i / (V_QUADS * TEAM), key_count - 1);
    v_tile[i] = Quad(load_quad(p.v, v_rows, key, KEY_RUN, i % (V_QUADS * TEAM), VALUE_DEPTH));
  }
}

// Four keys, from row `first` of the tiles on.
void attend(uint key, uint first) {
  vec4 weights[QUERIES];
  UNROLL for (uint r = 0; r < QUERIES; ++r) weights[r] = vec4(0);
  UNROLL for (uint j = 0; j < 4; ++j) {
    UNROLL for (uint i = 0; i < K_QUADS; ++i) {
      const vec4 k = vec4(k_tile[((first + j) * K_QUADS + i) * TEAM + lane]);
      UNROLL for (uint r = 0; r < QUERIES; ++r) weights[r][j] = dot4(q[r * K_QUADS + i], k, weights[r][j]);
    }
  }
  UNROLL for (uint r = 0; r < QUERIES; ++r) {
    vec4 scores = team_sum(weights[r], TEAM);
    UNROLL for (uint j = 0; j < 4; ++j) scores[j] = masked_score(scores[j], query + r, key + j);
    const float raised = max(tops[r], max(max(scores.x, scores.y), max(scores.z, scores.w)));
    const float decay = exp2(tops[r] - raised);
    weights[r] = exp2(scores - raised);
    tops[r] = raised;
    totals[r] = totals[r] * decay + dot(weights[r], vec4(1));
    UNROLL for (uint i = 0; i < V_QUADS; ++i) sums[r * V_QUADS + i] *= decay;
  }
#ifdef HALF
  // A quarter of each weight, so that four terms cannot overflow.
  f16vec4 quarters[QUERIES];
  UNROLL for (uint r = 0; r < QUERIES; ++r) quarters[r] = f16vec4(weights[r] * 0.25);
  UNROLL for (uint i = 0; i < V_QUADS; ++i) {
    f16vec4 run[QUERIES];
    UNROLL for (uint r = 0; r < QUERIES; ++r) run[r] = f16vec4(0);
    UNROLL for (uint j = 0; j < 4; ++j) {
      const f16vec4 v = v_tile[((first + j) * V_QUADS + i) * TEAM + lane];
      UNROLL for (uint r = 0; r < QUERIES; ++r) {
        if (!CAUSAL || sees(query + r, key + j)) run[r] = fma(f16vec4(quarters[r][j]), v, run[r]);
      }
    }
    UNROLL for (uint r = 0; r < QUERIES; ++r) sums[r * V_QUADS + i] += 4 * vec4(run[r]);
  }
#else
  UNROLL for (uint j = 0; j < 4; ++j) {
    UNROLL for (uint i = 0; i < V_QUADS; ++i) {
      const vec4 v = v_tile[((first + j) * V_QUADS + i) * TEAM + lane];
      UNROLL for (uint r = 0; r < QUERIES; ++r) {
        if (!CAUSAL || sees(query + r, key + j)) sums[r * V_QUADS + i] += weights[r][j] * v;
      }
    }
  }
#endif
}

void main() {
  if (!find_tile()) return;
  lane = thread_index() % TEAM;
  query = first_query + thread_index() / TEAM * QUERIES;

  UNROLL for (uint r = 0; r < QUERIES; ++r) {
    UNROLL for (uint i = 0; i < K_QUADS; ++i) {
      q[r * K_QUADS + i] = p.scale * load_quad(p.q, q_rows, min(query + r, p.queries - 1), QUERY_RUN, i * TEAM + lane, DEPTH);
    }
    UNROLL for (uint i = 0; i < V_QUADS; ++i) sums[r * V_QUADS + i] = vec4(0);
    tops[r] = LOWEST;
    totals[r] = 0;
  }

  for (uint first_key = 0; first_key < key_count; first_key += TILE_K) {
    barrier();
    stage(first_key);
    barrier();
    [[dont_unroll]] for (uint first = 0; first < TILE_K; first += 4) attend(first_key + first, first);
  }

  UNROLL for (uint r = 0; r < QUERIES; ++r) {
    if (query + r >= p.queries) return;
    UNROLL for (uint i = 0; i < V_QUADS; ++i) {
      const uint column = 4 * (i * TEAM + lane);
      store_up_to4(p.result, OUT_TYPE, row_offset(result_rows, query + r, QUERY_RUN) + column,
                   int(VALUE_DEPTH) - int(column), ALIGNED, sums[r * V_QUADS + i] * normalizer(totals[r]));
    }
  }
}
