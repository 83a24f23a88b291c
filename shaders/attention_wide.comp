#version 460
#extension GL_GOOGLE_include_directive : require

// Wide attention's scores on the portable tier, and their softmax on all.

#include "lib/common.glsl"
#include "lib/attention_wide.glsl"
#include "lib/team.glsl"

shared vec4 tile[2 * CELLS * QUADS];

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
  vec8 q = load_positions(p.q, p.q_strides, head, thread % 4 * 8, p.queries, start + thread / 4);
  vec8 k = load_positions(p.k, p.k_strides, head, thread % 4 * 8, p.keys, start + thread / 4);
  for (uint first = start; first < end; first += CELLS) {
    UNROLL for (uint i = 0; i < 2; ++i) {
      tile[2 * thread + i] = q[i];
      tile[CELLS * QUADS + 2 * thread + i] = k[i];
    }
    barrier();
    if (first + CELLS < end) {
      q = load_positions(p.q, p.q_strides, head, thread % 4 * 8, p.queries, first + CELLS + thread / 4);
      k = load_positions(p.k, p.k_strides, head, thread % 4 * 8, p.keys, first + CELLS + thread / 4);
    }
    [[dont_unroll]] for (uint cell = quarter * CELLS / 4; cell < (quarter + 1) * CELLS / 4; cell += 4) {
      UNROLL for (uint i = 0; i < 4; ++i) sums += outerProduct(tile[(CELLS + cell + i) * QUADS + x], tile[(cell + i) * QUADS + y]);
    }
    barrier();
  }
  UNROLL for (uint i = 0; i < 4; ++i) tile[quarter * THREADS + (4 * y + i) * QUADS + x] = sums[i];
  barrier();
  const vec4 total = tile[thread] + tile[THREADS + thread] + tile[2 * THREADS + thread] + tile[3 * THREADS + thread];
  store4(p.partials, TYPE_F32, ((head * p.splits + split) * THREADS + thread) * 4, total);
}

// A thread takes four keys of one query. Weights are stored with the key outermost.
void take_softmax(uint head) {
  const uint query = thread_index() / QUADS, first_key = thread_index() % QUADS * 4;
  vec4 scores = vec4(0);
  for (uint first = 0; first < p.splits; first += 16) {
    UNROLL for (uint i = 0; i < 16; ++i) {
      const vec4 partial = load4(p.partials, TYPE_F32, ((head * p.splits + min(first + i, p.splits - 1)) * THREADS + thread_index()) * 4);
      scores += first + i < p.splits ? partial : vec4(0);
    }
  }
  scores = mix(vec4(-INFINITY), scores * p.scale, lessThan(first_key + uvec4(0, 1, 2, 3), uvec4(p.keys)));
  vec4 weights = exp(scores - team_max(max(max(scores.x, scores.y), max(scores.z, scores.w)), QUADS));
  weights /= team_sum(dot(weights, vec4(1)), QUADS);
  UNROLL for (uint i = 0; i < 4; ++i) store1(p.weights, OUT_TYPE, (head * SIDE + first_key + i) * SIDE + query, weights[i]);
}

void main() {
  uint head, part;
  if (!find_part(head, part)) return;
  if (PHASE == 0) sum_scores(head, part);
  if (PHASE == 1) take_softmax(head);
}
