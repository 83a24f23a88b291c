// Attention for one query a workgroup, whose time is the latency of memory: small teams take different keys, with all
// their loads in flight at once.

#include "team.glsl"

layout(constant_id = 2) const uint DEPTH = 64;  // A multiple of 8.
layout(constant_id = 3) const uint TEAM = 8;    // From DEPTH / 8 to SUBGROUP.
layout(constant_id = 4) const uint KEYS = 4;    // For each team, each round.
layout(constant_id = 5) const uint TYPE = 0;
layout(constant_id = 6) const uint OUT_TYPE = 0;

const uint TEAMS = THREADS / TEAM;
const uint SUBGROUPS = THREADS / SUBGROUP;
shared vec4 partial_sums[SUBGROUPS][DEPTH / 4 + 1];  // The spare entry holds the total weight and the top.

vec8 q, sums = vec8(0);
float top = LOWEST, total = 0;
uint team, column;
bool has_columns;

void join_team() {
  team = thread_index() / TEAM;
  has_columns = TEAM * 8 == DEPTH || thread_index() % TEAM * 8 < DEPTH;
  column = min(thread_index() % TEAM * 8, DEPTH - 8);
}

float score_of(vec8 key) {
  const float part = dot8(q, key);
  return team_sum(has_columns ? part : 0, TEAM);
}

// The teams of a subgroup share their top, so their sums add up as they are.
void raise_top(float score) {
  FOR_REACHES(TEAM, SUBGROUP, score = max(score, subgroupShuffleXor(score, reach)))
  const float raised = max(top, score), decay = exp2(top - raised);
  sums *= decay;
  total *= decay;
  top = raised;
}

void add_value(float score, vec8 value) {
  const float weight = exp2(score - top);
  sums += weight * value;
  total += weight;
}

// One round, from key `first` on. Keys past `count` are dropped, and their values must be zeros.
void attend(Packed8 keys[KEYS], Packed8 values[KEYS], uint first, uint count) {
  float scores[KEYS];
  float largest = LOWEST;
  UNROLL for (uint i = 0; i < KEYS; ++i) {
    const float score = score_of(unpack8(keys[i], TYPE));
    scores[i] = first + i * TEAMS + team < count ? score : -INFINITY;
    largest = max(largest, scores[i]);
  }
  raise_top(largest);
  UNROLL for (uint i = 0; i < KEYS; ++i) add_value(scores[i], unpack8(values[i], TYPE));
}

void merge_teams() {
  FOR_REACHES(TEAM, SUBGROUP, sums += vec8(subgroupShuffleXor(sums[0], reach), subgroupShuffleXor(sums[1], reach)))
  FOR_REACHES(TEAM, SUBGROUP, total += subgroupShuffleXor(total, reach))
  if (gl_SubgroupInvocationID < DEPTH / 8) {
    partial_sums[gl_SubgroupID][column / 4] = sums[0];
    partial_sums[gl_SubgroupID][column / 4 + 1] = sums[1];
  }
  if (gl_SubgroupInvocationID == 0) partial_sums[gl_SubgroupID][DEPTH / 4].xy = vec2(total, top);
  barrier();
}

// A few threads sum the subgroups' parts of each four columns.
void store_result(Pointer result, uint start) {
  const uint lanes = min(SUBGROUPS, min(SUBGROUP, 8)), lane = thread_index() % lanes;
  UNROLL for (uint turn = 0; turn < (DEPTH / 4 * lanes + THREADS - 1) / THREADS; ++turn) {
    const uint first = turn * (THREADS / lanes);
    if (first + gl_SubgroupID * SUBGROUP / lanes >= DEPTH / 4) return;
    const uint quad = first + thread_index() / lanes;
    float largest = LOWEST, weight = 0;
    UNROLL for (uint s = 0; s < SUBGROUPS; s += lanes) largest = max(largest, partial_sums[s + lane][DEPTH / 4].y);
    largest = team_max(largest, lanes);
    vec4 sum = vec4(0);
    UNROLL for (uint s = 0; s < SUBGROUPS; s += lanes) {
      const float decay = exp2(partial_sums[s + lane][DEPTH / 4].y - largest);
      sum += decay * partial_sums[s + lane][min(quad, DEPTH / 4)];
      weight += decay * partial_sums[s + lane][DEPTH / 4].x;
    }
    sum = team_sum(sum, lanes) * (1 / team_sum(weight, lanes));
    if (lane == 0 && quad < DEPTH / 4) store4(result, OUT_TYPE, start + 4 * quad, sum);
  }
}
