#version 460
#extension GL_GOOGLE_include_directive : require

// Each thread makes the four words of one counter.

#include "lib/common.glsl"
#include "lib/philox.glsl"

layout(push_constant) uniform Params {
  Pointer key;
  Pointer result;
  uint rows;
} p;

void main() {
  const uint row = group_index() * THREADS + thread_index();
  if (row >= p.rows) return;
  const uvec4 words = philox(uvec4(row, 0, load_int(p.key, 2), load_int(p.key, 3)), uvec2(load_int(p.key, 0), load_int(p.key, 1)));
  UNROLL for (uint i = 0; i < 4; ++i) store_int(p.result, 4 * row + i, int(words[i]));
}
