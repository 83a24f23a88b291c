// result = activation(x w1' + b1) w2' + b2 + residual, for dense f16 matrices. The epilogue's constants are the first product's.

#include "epilogue.glsl"

layout(constant_id = 2) const uint TILE_M = 64;
layout(constant_id = 3) const uint TILE_H = 64;  // Of the hidden width.
layout(constant_id = 4) const uint WIDTH = 128;
layout(constant_id = 5) const bool HAS_RESIDUAL = false;

layout(push_constant) uniform Params {
  Pointer x;
  Pointer w1;
  Pointer b1;
  Pointer w2;
  Pointer b2;
  Pointer residual;
  Pointer result;
  Pointer overflow;
  uint rows, hidden;
} p;
