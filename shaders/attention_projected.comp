#version 460
#extension GL_GOOGLE_include_directive : require

// A workgroup normalises one row, projects it to its head's query, and attends: one dispatch in place of two.

#include "lib/common.glsl"
#include "lib/attention_decode.glsl"

layout(constant_id = 7) const uint WIDTH = 768;  // Of a row: a multiple of 8, and at most 8 THREADS.
layout(constant_id = 8) const uint HEADS = 12;
layout(constant_id = 9) const uint QUERIES = 1;
layout(constant_id = 10) const uint ROW_TYPE = 0;
layout(constant_id = 11) const uint NORMALIZED_TYPE = 0;
layout(constant_id = 12) const bool HAS_LENGTHS = false;

layout(push_constant) uniform Params {
  Pointer rows;
  Pointer norm_gain;
  Pointer norm_bias;
  Pointer normalized;
  Pointer weights;
  Pointer bias;
  Pointer keys;
  Pointer values;
  Pointer lengths;
  Pointer result;
  Pointer overflow;
  uint capacity;
  uint key_strides[3];  // Of the batch, the head and the position.
  float epsilon, product_scale;
  float scale;  // Times log2(e), for exp2.
} p;

const uint LANES = THREADS / DEPTH;  // The threads that share one entry of the query.
const uint CELLS = (WIDTH / 8 + LANES - 1) / LANES;
shared vec4 row[2][WIDTH / 8];
shared vec4 query[DEPTH / 4];

uint batch, head;

uint key_offset(uint key) {
  return batch * p.key_strides[0] + head * p.key_strides[1] + min(key, p.capacity - 1) * p.key_strides[2] + column;
}

void load_round(Pointer from, uint first, out Packed8 to[KEYS]) {
  UNROLL for (uint i = 0; i < KEYS; ++i) to[i] = load_packed8(from, TYPE, key_offset(first + i * TEAMS + team));
}

// Brings the values into the cache. The store never happens, but keeps the loads.
void warm_values() {
  uint bits = 0;
  UNROLL for (uint i = 0; i < KEYS; ++i) bits |= Words(p.values).v[key_offset(i * TEAMS + team) / 2];
  if (p.capacity + (bits & 1) == 0) query[0].x = 0;
}

// The first subgroup does it alone, which needs no barrier.
void normalize_row(uint start) {
  const uint ROUNDS = (WIDTH / 8 + SUBGROUP - 1) / SUBGROUP;
  Packed8 x[ROUNDS];
  float sum = 0, squares = 0;
  UNROLL for (uint i = 0; i < ROUNDS; ++i) {
    x[i] = load_packed8(p.rows, ROW_TYPE, start + 8 * min(i * SUBGROUP + thread_index(), WIDTH / 8 - 1));
  }
  UNROLL for (uint i = 0; i < ROUNDS; ++i) sum += i * SUBGROUP + thread_index() < WIDTH / 8 ? sum8(unpack8(x[i], ROW_TYPE)) : 0;
  const float mean = team_sum(sum, SUBGROUP) / WIDTH;
  UNROLL for (uint i = 0; i < ROUNDS; ++i) {
    const vec8 d = unpack8(x[i], ROW_TYPE) - mean;
    squares += i * SUBGROUP + thread_index() < WIDTH / 8 ? dot8(d, d) : 0;
  }
  const float scale = inversesqrt(team_sum(squares, SUBGROUP) / WIDTH + p.epsilon);
  UNROLL for (uint i = 0; i < ROUNDS; ++i) {
    const uint cell = i * SUBGROUP + thread_index();
    if (cell >= WIDTH / 8) break;
    const vec8 n = (unpack8(x[i], ROW_TYPE) - mean) * scale;
    const vec8 y = times8(n, load8(p.norm_gain, TYPE_F32, 8 * cell)) + load8(p.norm_bias, TYPE_F32, 8 * cell);
    UNROLL for (uint j = 0; j < 2; ++j) row[j][cell] = y[j];
  }
}

void main() {
  overflow_flag = p.overflow;
  head = group_index() % HEADS;
  batch = group_index() / HEADS / QUERIES;
  join_team();
  const uint entry = thread_index() / LANES, lane = thread_index() % LANES, start = group_index() / HEADS * WIDTH;

  // The vote shows the compiler that the subgroup stays together, which keeps its shuffles cheap.
  if (subgroupAny(gl_SubgroupID == 0)) normalize_row(start);
  // Registers hold the weights and the keys; the values take the weights' place.
  Packed8 weights[CELLS], keys[KEYS], values[KEYS];
  UNROLL for (uint i = 0; i < CELLS; ++i) {
    weights[i] = load_packed8(p.weights, TYPE, (head * DEPTH + entry) * WIDTH + 8 * min(i * LANES + lane, WIDTH / 8 - 1));
  }
  const float bias = load1(p.bias, TYPE_F32, head * DEPTH + entry);
  const uint count = HAS_LENGTHS ? clamp(load_int(p.lengths, batch), 1, int(p.capacity)) : p.capacity;
  load_round(p.keys, 0, keys);
  warm_values();
  barrier();
  float sum = 0;
  UNROLL for (uint i = 0; i < CELLS; ++i) {
    const uint cell = i * LANES + lane;
    if (cell < WIDTH / 8) sum += dot8(vec8(row[0][cell], row[1][cell]), unpack8(weights[i], TYPE));
  }
  load_round(p.values, 0, values);
  sum = team_sum(sum, LANES);
  if (lane == 0) query[entry / 4][entry % 4] = (sum * p.product_scale + bias) * p.scale;
  if (head == 0 && thread_index() < WIDTH / 8) {
    store8(p.normalized, NORMALIZED_TYPE, start + 8 * thread_index(), vec8(row[0][thread_index()], row[1][thread_index()]));
  }
  barrier();
  q = vec8(query[column / 4], query[column / 4 + 1]);

  for (uint first = 0;;) {
    UNROLL for (uint i = 0; i < KEYS; ++i) values[i].low *= uint(first + i * TEAMS + team < count);
    attend(keys, values, first, count);
    first += KEYS * TEAMS;
    if (first >= count) break;
    load_round(p.keys, first, keys);
    load_round(p.values, first, values);
  }
  merge_teams();
  store_result(p.result, group_index() * DEPTH);
}
