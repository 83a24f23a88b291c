#version 460
#extension GL_GOOGLE_include_directive : require

// Only the NV tier has this kernel. The build reads its constants and parameters from here.

#include "lib/common.glsl"
#include "lib/mlp.glsl"

void main() { store_int(p.result, 0, int(p.rows)); }
