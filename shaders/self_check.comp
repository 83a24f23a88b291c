#version 460
#extension GL_GOOGLE_include_directive : require

// Shows how the driver really forms subgroups. No address depends on that, so it is safe however they are formed.

#include "lib/common.glsl"

layout(push_constant) uniform Params {
  Pointer result;
} p;

void main() {
  const uint me = thread_index();
  Words4(p.result).v[gl_LocalInvocationIndex] = uvec4(gl_NumSubgroups, me, subgroupShuffleXor(me, SUBGROUP - 1), 0);
}
