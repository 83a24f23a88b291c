#version 460
#extension GL_GOOGLE_include_directive : require

// Attention of at most 32 positions with very long heads, as across the channels of an image. The depth is split over
// the device, and summed in a fixed order in f32. Three launches: partial scores, their softmax, and the mix of values.

#include "lib/common.glsl"
#include "lib/team.glsl"

layout(constant_id = 2) const uint PHASE = 0;
layout(constant_id = 3) const uint IN_TYPE = 0;
layout(constant_id = 4) const uint OUT_TYPE = 0;
layout(constant_id = 5) const bool VECTORS = false;  // All 32 positions exist, adjacent and aligned.

layout(push_constant) uniform Params {
  Pointer first;   // q; or v
  Pointer second;  // k; or the result
  Pointer partials;
  Pointer weights;
  uint batch, heads, queries, keys;
  uint depth, splits, split_depth;
  uint first_strides[4];
  uint second_strides[4];
  float scale;
} p;

const uint SIDE = 32, QUADS = SIDE / 4;
const uint CELLS = 64;  // Entries of the depth in flight: four threads each.
shared vec4 tile[2 * CELLS * QUADS];

uint head_start(uint strides[4], uint head) { return head / p.heads * strides[0] + head % p.heads * strides[1]; }

// Eight positions at one depth; 0 where they do not exist.
vec8 load_positions(Pointer from, uint strides[4], uint head, uint first, uint count, uint cell) {
  vec8 x = vec8(0);
  if (cell >= p.depth) return x;
  const uint at = head_start(strides, head) + first * strides[2] + cell * strides[3];
  if (VECTORS) return load8(from, IN_TYPE, at);
  UNROLL for (uint i = 0; i < 8; ++i) {
    if (first + i < count) x[i / 4][i % 4] = load1(from, IN_TYPE, at + i * strides[2]);
  }
  return x;
}

// Each quarter of the workgroup sums a quarter of the cells, a thread holding 4 x 4 scores.
void sum_scores(uint head, uint split) {
  const uint thread = thread_index(), quarter = thread / 64, y = thread / QUADS % QUADS, x = thread % QUADS;
  const uint start = split * p.split_depth, end = min(p.depth, start + p.split_depth);
  mat4 sums = mat4(0);
  vec8 q = load_positions(p.first, p.first_strides, head, thread % 4 * 8, p.queries, start + thread / 4);
  vec8 k = load_positions(p.second, p.second_strides, head, thread % 4 * 8, p.keys, start + thread / 4);
  for (uint first = start; first < end; first += CELLS) {
    UNROLL for (uint i = 0; i < 2; ++i) {
      tile[2 * thread + i] = q[i];
      tile[CELLS * QUADS + 2 * thread + i] = k[i];
    }
    barrier();
    if (first + CELLS < end) {
      q = load_positions(p.first, p.first_strides, head, thread % 4 * 8, p.queries, first + CELLS + thread / 4);
      k = load_positions(p.second, p.second_strides, head, thread % 4 * 8, p.keys, first + CELLS + thread / 4);
    }
    UNROLL for (uint i = 0; i < CELLS / 4; ++i) {
      const uint cell = quarter * CELLS / 4 + i;
      sums += outerProduct(tile[(CELLS + cell) * QUADS + x], tile[cell * QUADS + y]);
    }
    barrier();
  }
  UNROLL for (uint i = 0; i < 4; ++i) tile[quarter * THREADS + (4 * y + i) * QUADS + x] = sums[i];
  barrier();
  const vec4 total = tile[thread] + tile[THREADS + thread] + tile[2 * THREADS + thread] + tile[3 * THREADS + thread];
  store4(p.partials, TYPE_F32, ((head * p.splits + split) * THREADS + thread) * 4, total);
}

// One query a workgroup. Weights are stored with the key outermost.
void take_softmax(uint head, uint query) {
  const uint key = thread_index() % SIDE, slice = thread_index() / SIDE;
  float score = 0;
  for (uint split = slice; split < p.splits; split += THREADS / SIDE) {
    score += load1(p.partials, TYPE_F32, ((head * p.splits + split) * SIDE + query) * SIDE + key);
  }
  tile[thread_index()].x = score;
  barrier();
  score = 0;
  UNROLL for (uint i = 0; i < THREADS / SIDE; ++i) score += tile[i * SIDE + key].x;
  score = key < p.keys ? score * p.scale : -INFINITY;
  const float weight = exp(score - team_max(score, SIDE));
  const float total = team_sum(weight, SIDE);
  if (slice == 0) store1(p.weights, TYPE_F32, (head * SIDE + key) * SIDE + query, weight / total);
}

// A thread makes eight queries of two cells.
void mix_values(uint head, uint split) {
  const uint first_query = thread_index() % 4 * 8, first_cell = split * 2 * CELLS + thread_index() / 4;
  tile[thread_index()] = load4(p.weights, TYPE_F32, (head * THREADS + thread_index()) * 4);
  vec8 v[8];
  UNROLL for (uint i = 0; i < 8; ++i) {
    v[i] = load_positions(p.first, p.first_strides, head, i % 4 * 8, p.keys, first_cell + i / 4 * CELLS);
  }
  barrier();
  vec8 sums[2] = {vec8(0), vec8(0)};
  UNROLL for (uint key = 0; key < SIDE; ++key) {
    const vec8 weights = vec8(tile[key * QUADS + first_query / 4], tile[key * QUADS + first_query / 4 + 1]);
    UNROLL for (uint c = 0; c < 2; ++c) sums[c] += weights * v[c * 4 + key / 8][key / 4 % 2][key % 4];
  }
  UNROLL for (uint c = 0; c < 2; ++c) {
    const uint cell = first_cell + c * CELLS;
    if (cell >= p.depth) break;
    const uint at = head_start(p.second_strides, head) + first_query * p.second_strides[2] + cell * p.second_strides[3];
    if (VECTORS) {
      store8(p.second, OUT_TYPE, at, sums[c]);
      continue;
    }
    UNROLL for (uint i = 0; i < 8; ++i) {
      if (first_query + i < p.queries) store1(p.second, OUT_TYPE, at + i * p.second_strides[2], sums[c][i / 4][i % 4]);
    }
  }
}

void main() {
  // Heads are innermost, since neighbouring heads share cache lines.
  const uint heads = p.batch * p.heads, parts = PHASE == 1 ? SIDE : p.splits;
  const uint head = group_index() / (p.heads * parts) * p.heads + group_index() % p.heads;
  const uint part = group_index() / p.heads % parts;
  if (head >= heads) return;
  if (PHASE == 0) sum_scores(head, part);
  if (PHASE == 1) take_softmax(head, part);
  if (PHASE == 2) mix_values(head, part);
}
