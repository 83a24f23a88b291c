#version 460
#extension GL_GOOGLE_include_directive : require

// Attention for one query a workgroup, whose time is the latency of memory: small teams take different keys, with all
// their loads in flight at once. CACHED makes it ops::cached_attention.

#include "lib/common.glsl"
#include "lib/team.glsl"

layout(constant_id = 2) const uint DEPTH = 64;  // A multiple of 8.
layout(constant_id = 3) const uint TEAM = 8;    // From DEPTH / 8 to SUBGROUP.
layout(constant_id = 4) const uint KEYS = 4;    // For each team, each round.
layout(constant_id = 5) const uint TYPE = 0;
layout(constant_id = 6) const uint OUT_TYPE = 0;
layout(constant_id = 7) const bool CACHED = false;
layout(constant_id = 8) const bool HAS_LENGTHS = false;

layout(push_constant) uniform Params {
  Pointer q;
  Pointer keys;
  Pointer values;
  Pointer result;
  Pointer lengths;  // Key lengths, or positions in the cache.
  Pointer new_key;
  Pointer new_value;
  Pointer ancestors;
  uint batch, heads, queries, capacity;
  // Strides of the batch, the head and the position.
  uint q_strides[3];
  uint key_strides[3];
  uint result_strides[3];
  float scale;  // Times log2(e), for exp2.
  RELAY_PARAMS
} p;

#include "lib/relay.glsl"

const uint TEAMS = THREADS / TEAM;
const uint SUBGROUPS = THREADS / SUBGROUP;
shared vec4 partial_sums[SUBGROUPS][DEPTH / 4 + 1];  // The spare entry holds the total weight and the top.

vec8 q, new_key, new_value, sums = vec8(0);
float top = LOWEST, total = 0;
uint column;
bool has_columns;

uint offset_of(uint strides[3], uint batch, uint head, uint position) {
  return batch * strides[0] + head * strides[1] + position * strides[2];
}

void load_query(uint offset) {
  q = load8(p.q, TYPE, offset) * p.scale;
  if (!CACHED) return;
  new_key = load8(p.new_key, TYPE, offset);
  new_value = load8(p.new_value, TYPE, offset);
}

float score_of(vec8 key) { return team_sum(has_columns ? dot8(q, key) : 0, TEAM); }

// The teams of a subgroup share their top, so their sums add up as they are.
void raise_top(float score) {
  UNROLL for (uint reach = TEAM; reach < SUBGROUP; reach *= 2) score = max(score, subgroupShuffleXor(score, reach));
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

void merge_teams() {
  UNROLL for (uint reach = TEAM; reach < SUBGROUP; reach *= 2) {
    sums += vec8(subgroupShuffleXor(sums[0], reach), subgroupShuffleXor(sums[1], reach));
    total += subgroupShuffleXor(total, reach);
  }
  if (gl_SubgroupInvocationID < DEPTH / 8) {
    partial_sums[gl_SubgroupID][column / 4] = sums[0];
    partial_sums[gl_SubgroupID][column / 4 + 1] = sums[1];
  }
  if (gl_SubgroupInvocationID == 0) partial_sums[gl_SubgroupID][DEPTH / 4].xy = vec2(total, top);
  barrier();
}

// A few threads sum the subgroups' parts of each four columns.
void store_result(uint start) {
  const uint lanes = min(SUBGROUPS, min(SUBGROUP, 8)), lane = thread_index() % lanes;
  UNROLL for (uint first = 0; first < DEPTH / 4; first += THREADS / lanes) {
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
    sum = team_sum(sum, lanes) / team_sum(weight, lanes);
    if (lane == 0 && quad < DEPTH / 4) store4(p.result, OUT_TYPE, start + 4 * quad, sum);
  }
}

void main() {
  const uint query = group_index() % p.queries, head = group_index() / p.queries % p.heads;
  const uint batch = group_index() / p.queries / p.heads;
  if (batch >= p.batch) return;
  const uint team = thread_index() / TEAM;
  has_columns = thread_index() % TEAM * 8 < DEPTH;
  column = min(thread_index() % TEAM * 8, DEPTH - 8);

  const int stated = HAS_LENGTHS ? load_int(p.lengths, batch) : int(p.capacity);
  const uint count = CACHED ? clamp(stated, 0, int(p.capacity) - 1) : clamp(stated, 1, int(p.capacity));

  // The first round's loads do not wait to learn the count. What lies past it is dropped below.
  uint first = 0;
  do {
    uint owners[KEYS];
    Packed8 keys[KEYS], values[KEYS];
    UNROLL for (uint i = 0; i < KEYS; ++i) {
      const uint key = min(first + i * TEAMS + team, p.capacity - 1);
      owners[i] = CACHED ? clamp(load_int(p.ancestors, batch * p.capacity + key), 0, int(p.batch) - 1) : batch;
    }
    UNROLL for (uint i = 0; i < KEYS; ++i) {
      const uint key = min(first + i * TEAMS + team, p.capacity - 1);
      const uint at = offset_of(p.key_strides, owners[i], head, key) + column;
      keys[i] = values[i] = PACKED_ZEROS;
      if (CACHED && key >= count) continue;
      keys[i] = load_packed8(p.keys, TYPE, at);
      values[i] = load_packed8(p.values, TYPE, at);
    }
    if (first == 0) {
      wait_for_producer();
      load_query(offset_of(p.q_strides, batch, head, query) + column);
    }
    float scores[KEYS];
    float largest = LOWEST;
    UNROLL for (uint i = 0; i < KEYS; ++i) {
      scores[i] = score_of(unpack8(keys[i], TYPE));
      if (first + i * TEAMS + team < count) largest = max(largest, scores[i]);
    }
    raise_top(largest);
    UNROLL for (uint i = 0; i < KEYS; ++i) {
      if (first + i * TEAMS + team < count) add_value(scores[i], unpack8(values[i], TYPE));
    }
    first += KEYS * TEAMS;
  } while (first < count);

  if (CACHED) {
    const float score = score_of(new_key);
    if (team == 0 && has_columns) {
      const uint at = offset_of(p.key_strides, batch, head, count) + column;
      store8(p.keys, TYPE, at, new_key);
      store8(p.values, TYPE, at, new_value);
    }
    raise_top(score);
    if (team == 0) add_value(score, new_value);
  }

  merge_teams();
  store_result(offset_of(p.result_strides, batch, head, query));
  signal_consumer();
}
