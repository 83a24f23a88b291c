#version 460
#extension GL_GOOGLE_include_directive : require

// Wide attention's scores on the cooperative-matrix tiers, by four subgroups, straight from memory. Everything is
// f16 with VECTORS, and the depth is a multiple of FRAGMENT.

#include "lib/cooperative.glsl"
#include "lib/common.glsl"
#include "lib/attention_wide.glsl"

const uint SUBGROUPS = THREADS / SUBGROUP;
const uint FRAGMENTS = SIDE / FRAGMENT;
const uint STEPS = 2;  // Fragments of the depth that a subgroup has in flight.
shared vec4 partials[SUBGROUPS * SIDE * QUADS];

#define Left coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT, FRAGMENT, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT, FRAGMENT, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, FRAGMENT, FRAGMENT, gl_MatrixUseAccumulator>

// In units of eight halves. Steps past the end repeat the last one, and are not used.
uint place_of(uint strides[4], uint head, uint cell, uint fragment) {
  return (head_start(strides, head) + min(cell, p.depth - FRAGMENT) * strides[3] + fragment * FRAGMENT) / 8;
}

void sum_scores(uint head, uint split) {
  const uint start = split * p.split_depth, end = min(p.depth, start + p.split_depth);
  Sums sums[FRAGMENTS * FRAGMENTS];
  UNROLL for (uint i = 0; i < FRAGMENTS * FRAGMENTS; ++i) sums[i] = Sums(0);
  for (uint first = start + gl_SubgroupID * STEPS * FRAGMENT; first < end; first += SUBGROUPS * STEPS * FRAGMENT) {
    Left q[STEPS * FRAGMENTS];
    Right k[STEPS * FRAGMENTS];
    UNROLL for (uint i = 0; i < STEPS * FRAGMENTS; ++i) {
      const uint cell = first + i / FRAGMENTS * FRAGMENT;
      coopMatLoad(q[i], Words4(p.q).v, place_of(p.q_strides, head, cell, i % FRAGMENTS), p.q_strides[3] / 8, COLUMN_MAJOR);
      coopMatLoad(k[i], Words4(p.k).v, place_of(p.k_strides, head, cell, i % FRAGMENTS), p.k_strides[3] / 8, ROW_MAJOR);
    }
    UNROLL for (uint step = 0; step < STEPS; ++step) {
      if (first + step * FRAGMENT >= end) break;
      UNROLL for (uint i = 0; i < FRAGMENTS * FRAGMENTS; ++i) {
        sums[i] = coopMatMulAdd(q[step * FRAGMENTS + i / FRAGMENTS], k[step * FRAGMENTS + i % FRAGMENTS], sums[i]);
      }
    }
  }
  UNROLL for (uint i = 0; i < FRAGMENTS * FRAGMENTS; ++i) {
    const uint at = (gl_SubgroupID * SIDE + i / FRAGMENTS * FRAGMENT) * QUADS + i % FRAGMENTS * FRAGMENT / 4;
    coopMatStore(sums[i], partials, at, QUADS, ROW_MAJOR);
  }
  barrier();
  for (uint quad = thread_index(); quad < SIDE * QUADS; quad += THREADS) {
    vec4 total = vec4(0);
    UNROLL for (uint s = 0; s < SUBGROUPS; ++s) total += partials[s * SIDE * QUADS + quad];
    store4(p.partials, TYPE_F32, ((head * p.splits + split) * SIDE * QUADS + quad) * 4, total);
  }
}

void main() {
  uint head, part;
  if (find_part(head, part)) sum_scores(head, part);
}
