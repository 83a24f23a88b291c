#version 460
#extension GL_GOOGLE_include_directive : require

// The KHR tier. Each subgroup owns FRAGMENT_M queries.
// Fragments are opaque, so scores pass through shared memory for the softmax.

#include "lib/cooperative.glsl"
#include "lib/common.glsl"
#include "lib/attention.glsl"
#include "lib/attention_tiles.glsl"
#include "lib/team.glsl"

const uint PART_DEPTH = DEPTH / RESULT_PARTS;  // At least half, which the f16 queries need.
const uint WORK_PITCH = (TILE_K > PART_DEPTH ? TILE_K : PART_DEPTH) / 4 + 1;
shared uvec4 work[TILE_Q * WORK_PITCH];  // In turn: queries, f32 scores, f16 weights, f32 results.
shared vec4 decays[TILE_Q / 4];

const uint TEAM = SUBGROUP / FRAGMENT_M;  // Threads for each query.
const uint OCTETS = TILE_K / 8 / TEAM;
// The shortest tile is for GPUs with few registers. There no keys are fetched ahead, and the largest fragments load one
// at a time. Lavapipe's are smaller, and so many barriers would take it long to compile.
const bool CRAMPED = TILE_K == 16, LOADS_SINGLY = CRAMPED && FRAGMENT_K == 16;

#define Left coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_K, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_K, FRAGMENT_N, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_N, gl_MatrixUseAccumulator>

Left q[DEPTH / FRAGMENT_K];
Sums results[DEPTH / FRAGMENT_N];
float top = LOWEST, total = 0;
uint row, lane, base;

void load_queries() {
  const uint from = row_offset(q_rows, min(first_query + row, p.queries - 1), QUERY_RUN) / 8;
  UNROLL for (uint i = 0; i < LANES; i += TEAM) {
    if (i + lane < LANES) work[row * WORK_PITCH + i + lane] = Words4(p.q).v[from + i + lane];
  }
  SUBGROUP_SYNC();
  UNROLL for (uint d = 0; d < DEPTH / FRAGMENT_K; ++d) coopMatLoad(q[d], work, base + d * FRAGMENT_K / 8, WORK_PITCH, ROW_MAJOR);
}

void score() {
  UNROLL for (uint key = 0; key < TILE_K; key += FRAGMENT_N) {
    Sums scores = Sums(0);
    UNROLL for (uint d = 0; d < DEPTH / FRAGMENT_K; ++d) {
      Right k;
      coopMatLoad(k, k_tile, key * PITCH + d * FRAGMENT_K / 8, PITCH, COLUMN_MAJOR);
      scores = coopMatMulAdd(q[d], k, scores);
      if (LOADS_SINGLY) SUBGROUP_SYNC();
    }
    coopMatStore(scores, work, base + key / 4, WORK_PITCH, ROW_MAJOR);
  }
}

void weigh(uint first_key) {
  vec4 scores[2 * OCTETS];
  vec4 largest = vec4(top);
  const bool masks = HAS_MASK || CAUSAL || first_key + TILE_K > key_count;
  UNROLL for (uint i = 0; i < 2 * OCTETS; ++i) {
    const uint quad = lane * 2 * OCTETS + i;
    scores[i] = p.scale * uintBitsToFloat(work[row * WORK_PITCH + quad]);
    if (masks) {
      UNROLL for (uint j = 0; j < 4; ++j) scores[i][j] = masked_score(scores[i][j], first_query + row, first_key + 4 * quad + j);
    }
    largest = max(largest, scores[i]);
  }
  const float raised = team_max(max(max(largest.x, largest.y), max(largest.z, largest.w)), TEAM);
  const float decay = exp2(top - raised);
  top = raised;
  total *= decay;
  SUBGROUP_SYNC();
  if (lane == 0) decays[row / 4][row % 4] = decay;
  UNROLL for (uint i = 0; i < OCTETS; ++i) {
    const vec8 weights = vec8(exp2(scores[2 * i] - top), exp2(scores[2 * i + 1] - top));
    total += sum8(weights);
    work[row * WORK_PITCH + lane * OCTETS + i] = uvec4(pack_quad(weights[0], TYPE_F16), pack_quad(weights[1], TYPE_F16));
  }
}

void mix_values() {
  Sums decay;  // A stride of 0 repeats the column.
  coopMatLoad(decay, decays, gl_SubgroupID * FRAGMENT_M / 4, 0, COLUMN_MAJOR);
  UNROLL for (uint d = 0; d < DEPTH / FRAGMENT_N; ++d) results[d] = results[d] * decay;
  UNROLL for (uint key = 0; key < TILE_K; key += FRAGMENT_K) {
    Left weights;
    coopMatLoad(weights, work, base + key / 8, WORK_PITCH, ROW_MAJOR);
    UNROLL for (uint d = 0; d < DEPTH / FRAGMENT_N; ++d) {
      Right v;
      coopMatLoad(v, v_tile, key * PITCH + d * FRAGMENT_N / 8, PITCH, ROW_MAJOR);
      results[d] = coopMatMulAdd(weights, v, results[d]);
      if (LOADS_SINGLY) SUBGROUP_SYNC();
    }
  }
}

void store_results() {
  const float scale = normalizer(team_sum(total, TEAM));
  const uint to = row_offset(result_rows, first_query + row, QUERY_RUN);
  UNROLL for (uint first = 0; first < DEPTH; first += PART_DEPTH) {
    if (first > 0) SUBGROUP_SYNC();
    UNROLL for (uint d = 0; d < PART_DEPTH; d += FRAGMENT_N) {
      coopMatStore(results[(first + d) / FRAGMENT_N], work, base + d / 4, WORK_PITCH, ROW_MAJOR);
    }
    SUBGROUP_SYNC();
    UNROLL for (uint i = 0; i < PART_DEPTH / 8; i += TEAM) {
      if (first_query + row >= p.queries || i + lane >= PART_DEPTH / 8) continue;
      const uint at = row * WORK_PITCH + 2 * (i + lane);
      store8(p.result, OUT_TYPE, to + first + 8 * (i + lane), vec8(uintBitsToFloat(work[at]), uintBitsToFloat(work[at + 1])) * scale);
    }
  }
}

void main() {
  if (!find_tile()) return;
  row = thread_index() / TEAM;
  lane = thread_index() % TEAM;
  base = gl_SubgroupID * FRAGMENT_M * WORK_PITCH;
  if (!CRAMPED) fetch(0);
  load_queries();
  UNROLL for (uint d = 0; d < DEPTH / FRAGMENT_N; ++d) results[d] = Sums(0);

  for (uint first_key = 0; first_key < key_count; first_key += TILE_K) {
    if (CRAMPED) fetch(first_key);
    stage();
    barrier();
    if (!CRAMPED && first_key + TILE_K < key_count) fetch(first_key + TILE_K);
    score();
    SUBGROUP_SYNC();
    weigh(first_key);
    SUBGROUP_SYNC();
    mix_values();
    barrier();
  }
  store_results();
}
