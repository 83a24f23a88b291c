// What every kernel starts with: who a thread is, and how it reaches memory.

#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_vote : require

// See relay.glsl. Its barriers order only accesses that are not private.
#ifdef RELAY
#extension GL_KHR_memory_scope_semantics : require
#pragma use_vulkan_memory_model
#define SHARING nonprivate
#define RELAY_PARAMS layout(offset = 120) Pointer counters;
#else
#define SHARING
#define RELAY_PARAMS
#endif

#include "codes.glsl"  // Generated from the C++ enums.

layout(constant_id = 0) const uint THREADS = 256;
layout(constant_id = 1) const uint SUBGROUP = 32;
layout(local_size_x_id = 0) in;

// NVIDIA's compiler unrolls only loops that count in even steps, and hold neither a barrier nor a loop that stays.
#define UNROLL [[unroll]]
// So this is no loop: the statement runs with each power of two from `first` to below `end` as `reach`.
#define FOR_REACHES(first, end, statement)                                                                       \
  AT_REACH(1, first, end, statement) AT_REACH(2, first, end, statement) AT_REACH(4, first, end, statement)       \
  AT_REACH(8, first, end, statement) AT_REACH(16, first, end, statement) AT_REACH(32, first, end, statement)     \
  AT_REACH(64, first, end, statement)
#define AT_REACH(power, first, end, statement) \
  if (power >= (first) && power < (end)) {     \
    const uint reach = power;                  \
    statement;                                 \
  }
#define INFINITY uintBitsToFloat(0x7F800000u)
#define NOT_A_NUMBER uintBitsToFloat(0x7FC00000u)
const float LOWEST = -3.4028234e38;

// Subgroups are full, but need not lie along the local x axis.
uint thread_index() { return gl_SubgroupID * SUBGROUP + gl_SubgroupInvocationID; }

// An axis holds only 65,535 workgroups, so large launches are folded, and may overshoot.
uint group_index() { return gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x; }

uint ceil_div(uint a, uint b) { return (a + b - 1) / b; }

// Compilers may assume that floats are never NaN, but not that bits are.
bool is_nan(float x) { return (floatBitsToUint(x) & 0x7FFFFFFFu) > 0x7F800000u; }

#include "memory.glsl"
