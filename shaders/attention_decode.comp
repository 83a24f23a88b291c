#version 460
#extension GL_GOOGLE_include_directive : require

// Attention for one query a workgroup. CACHED makes it ops::cached_attention.

#include "lib/common.glsl"
#include "lib/attention_decode.glsl"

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

vec8 new_key, new_value;

uint offset_of(uint strides[3], uint batch, uint head, uint position) {
  return batch * strides[0] + head * strides[1] + position * strides[2];
}

void load_query(uint offset) {
  Packed8 cells[3] = {PACKED_ZEROS, PACKED_ZEROS, PACKED_ZEROS};
  const Pointer from[3] = {p.q, p.new_key, p.new_value};
  uint unwritten;
  do {
    unwritten = 0;
    UNROLL for (uint i = 0; i < (CACHED ? 3 : 1); ++i) cells[i] = load_or_peek(from[i], TYPE, offset);
    UNROLL for (uint i = 0; i < (CACHED ? 3 : 1); ++i) unwritten |= unwritten_in(cells[i].low);
  } while (POLLS && subgroupAny(unwritten != 0) && may_poll_again());
  q = unpack8(cells[0], TYPE) * p.scale;
  new_key = unpack8(cells[1], TYPE);
  new_value = unpack8(cells[2], TYPE);
}

void main() {
  const uint query = group_index() % p.queries, head = group_index() / p.queries % p.heads;
  const uint batch = group_index() / p.queries / p.heads;
  if (batch >= p.batch) return;
  join_team();
  const int stated = HAS_LENGTHS ? load_int(p.lengths, batch) : int(p.capacity);
  const uint count = CACHED ? clamp(stated, 0, int(p.capacity) - 1) : clamp(stated, 1, int(p.capacity));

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
      if (first + i * TEAMS + team >= count) continue;
      keys[i] = load_packed8(p.keys, TYPE, at);
      values[i] = load_packed8(p.values, TYPE, at);
    }
    if (first == 0) {
      wait_for_producer();
      load_query(offset_of(p.q_strides, batch, head, query) + column);
    }
    attend(keys, values, first, count);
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
  store_result(p.result, offset_of(p.result_strides, batch, head, query));
  signal_consumer();
}
