#version 460
#extension GL_GOOGLE_include_directive : require

// The portable tier: a small team keeps one query and its result in registers.

#include "lib/common.glsl"
#include "lib/attention.glsl"
#include "lib/team.glsl"

const uint TEAM = THREADS / TILE_Q;
const uint K_QUADS = (DEPTH + 4 * TEAM - 1) / (4 * TEAM), V_QUADS = (VALUE_DEPTH + 4 * TEAM - 1) / (4 * TEAM);
shared vec4 k_tile[TILE_K * K_QUADS * TEAM];
shared vec4 v_tile[TILE_K * V_QUADS * TEAM];

vec4 load_quad(Pointer from, Rows rows, uint position, uint run, uint quad, uint depth) {
  return load_up_to4(from, IN_TYPE, row_offset(rows, position, run) + 4 * quad, int(depth) - int(4 * quad), ALIGNED);
}

void stage(uint first_key) {
  for (uint i = thread_index(); i < TILE_K * K_QUADS * TEAM; i += THREADS) {
    const uint key = min(first_key + i / (K_QUADS * TEAM), key_count - 1);
    k_tile[i] = load_quad(p.k, k_rows, key, KEY_RUN, i % (K_QUADS * TEAM), DEPTH);
  }
  for (uint i = thread_index(); i < TILE_K * V_QUADS * TEAM; i += THREADS) {
    const uint key = min(first_key + i / (V_QUADS * TEAM), key_count - 1);
    v_tile[i] = load_quad(p.v, v_rows, key, KEY_RUN, i % (V_QUADS * TEAM), VALUE_DEPTH);
  }
}

void main() {
  if (!find_tile()) return;
  const uint lane = thread_index() % TEAM, query = first_query + thread_index() / TEAM;

  vec4 q[K_QUADS], sums[V_QUADS];
  UNROLL for (uint i = 0; i < K_QUADS; ++i) {
    q[i] = p.scale * load_quad(p.q, q_rows, min(query, p.queries - 1), QUERY_RUN, i * TEAM + lane, DEPTH);
  }
  UNROLL for (uint i = 0; i < V_QUADS; ++i) sums[i] = vec4(0);
  float top = LOWEST, total = 0;

  for (uint first_key = 0; first_key < key_count; first_key += TILE_K) {
    barrier();
    stage(first_key);
    barrier();
    [[dont_unroll]] for (uint first = 0; first < TILE_K; first += 4) {
      vec4 scores;
      bvec4 seen;
      UNROLL for (uint j = 0; j < 4; ++j) {
        vec4 products = vec4(0);
        UNROLL for (uint i = 0; i < K_QUADS; ++i) products += q[i] * k_tile[((first + j) * K_QUADS + i) * TEAM + lane];
        scores[j] = dot(products, vec4(1));
        seen[j] = sees(query, first_key + first + j);
      }
      scores = mix(vec4(-INFINITY), team_sum(scores, TEAM), seen);
      const float raised = max(top, max(max(scores.x, scores.y), max(scores.z, scores.w)));
      const float decay = exp2(top - raised);
      const vec4 weights = exp2(scores - raised);
      top = raised;
      total = total * decay + dot(weights, vec4(1));
      UNROLL for (uint i = 0; i < V_QUADS; ++i) sums[i] *= decay;
      UNROLL for (uint j = 0; j < 4; ++j) {
        if (CAUSAL && !seen[j]) continue;
        UNROLL for (uint i = 0; i < V_QUADS; ++i) sums[i] += weights[j] * v_tile[((first + j) * V_QUADS + i) * TEAM + lane];
      }
    }
  }

  if (query >= p.queries) return;
  UNROLL for (uint i = 0; i < V_QUADS; ++i) {
    const uint column = 4 * (i * TEAM + lane);
    store_up_to4(p.result, OUT_TYPE, row_offset(result_rows, query, QUERY_RUN) + column, int(VALUE_DEPTH) - int(column),
                 ALIGNED, sums[i] / total);
  }
}
