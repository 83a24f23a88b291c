#version 460
#extension GL_GOOGLE_include_directive : require

// Reads memory only so that it is in the cache when a later kernel wants it.

#include "lib/common.glsl"

const uint RANGES = 8;

layout(push_constant) uniform Params {
  Pointer starts[RANGES];
  uint ends[RANGES];  // In sectors of 32 bytes, counted through all the ranges.
  uint never;
} p;

const uint SECTORS_EACH = 4;

void main() {
  uint folded = 0;
  UNROLL for (uint i = 0; i < SECTORS_EACH; ++i) {
    const uint sector = min((group_index() * SECTORS_EACH + i) * THREADS + thread_index(), p.ends[RANGES - 1] - 1);
    Pointer start = p.starts[0];
    uint first = 0;
    UNROLL for (uint r = 1; r < RANGES; ++r) {
      if (sector < p.ends[r - 1]) continue;
      start = p.starts[r];
      first = p.ends[r - 1];
    }
    folded |= Words(start).v[(sector - first) * 8];
  }
  // A compiler cannot tell that this never happens, so it keeps the loads.
  if ((folded & p.never) != 0) Words(p.starts[0]).v[0] = 0;
}
