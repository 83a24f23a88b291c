#version 460
#extension GL_GOOGLE_include_directive : require

// Depthwise convolution over dense channels-last tensors of one dtype. A thread makes eight channels of
// CELLS adjacent cells. To normalise them, a team of TEAM threads covers all the channels.

#include "lib/common.glsl"
#include "lib/epilogue.glsl"
#include "lib/team.glsl"

layout(constant_id = 2) const uint KERNEL_H = 3;  // 0 leaves the loop over rows rolled, which saves registers.
layout(constant_id = 3) const uint KERNEL_W = 3;
layout(constant_id = 4) const uint CELLS = 4;  // At most 4.
layout(constant_id = 5) const uint TEAM = 16;
layout(constant_id = 6) const uint TYPE = 0;
layout(constant_id = 7) const uint W_TYPE = 0;
layout(constant_id = 8) const uint STRIDE = 1;
layout(constant_id = 9) const bool HAS_RESIDUAL = false;
layout(constant_id = 10) const bool NORMALIZES = false;
layout(constant_id = 11) const bool HAS_BIAS = false;
layout(constant_id = 12) const bool HAS_GAIN = false;

layout(push_constant) uniform Params {
  Pointer x;
  Pointer w;
  Pointer result;
  Pointer bias;
  Pointer residual;
  Pointer norm_gain;
  Pointer norm_bias;
  Pointer normalized;
  Pointer overflow;
  uint batch, channels;
  uint in_size[2];
  uint out_size[2];
  uint padding[2];
  float scale, epsilon;
  uint kernel_h;
} p;

const uint SPAN = KERNEL_W + (CELLS - 1) * STRIDE;

vec8 load_or(bool present, Pointer from, uint index, float absent) {
  return present ? load8(from, TYPE_F32, index) : vec8(vec4(absent), vec4(absent));
}

void main() {
  overflow_flag = p.overflow;
  const uint index = group_index() * THREADS + thread_index(), lanes = NORMALIZES ? TEAM : p.channels / 8;
  const uint lane = index % lanes, task = index / lanes;
  const uint across = ceil_div(p.out_size[1], CELLS);
  const uint first_x = task % across * CELLS, y = task / across % p.out_size[0], n = task / across / p.out_size[0];
  const bool exists = n < p.batch && lane * 8 < p.channels;
  const uint channel = min(lane * 8, p.channels - 8);
  const uint at = ((n * p.out_size[0] + y) * p.out_size[1] + first_x) * p.channels + channel;

  vec8 sums[CELLS];
  UNROLL for (uint c = 0; c < CELLS; ++c) sums[c] = vec8(0);
  UNROLL for (uint ky = 0; ky < (KERNEL_H > 0 ? KERNEL_H : p.kernel_h); ++ky) {
    // Coordinates left of the image wrap around to large numbers.
    const uint in_y = y * STRIDE + ky - p.padding[0], in_x = first_x * STRIDE - p.padding[1];
    const uint row = ((n * p.in_size[0] + in_y) * p.in_size[1] + in_x) * p.channels + channel;
    Packed8 window[SPAN];
    UNROLL for (uint i = 0; i < SPAN; ++i) {
      window[i] = PACKED_ZEROS;
      if (exists && in_y < p.in_size[0] && in_x + i < p.in_size[1]) window[i] = load_packed8(p.x, TYPE, row + i * p.channels);
    }
    UNROLL for (uint kx = 0; kx < KERNEL_W; ++kx) {
      const vec8 w = load8(p.w, W_TYPE, (ky * KERNEL_W + kx) * p.channels + channel);
      UNROLL for (uint c = 0; c < CELLS; ++c) sums[c] += times8(unpack8(window[c * STRIDE + kx], TYPE), w);
    }
  }

  const vec8 bias = load_or(HAS_BIAS, p.bias, channel, 0);
  vec4 totals = vec4(0);
  UNROLL for (uint c = 0; c < CELLS; ++c) {
    sums[c] = activated(sums[c] * p.scale + bias);
    if (HAS_RESIDUAL && exists && first_x + c < p.out_size[1]) sums[c] += load8(p.residual, TYPE, at + c * p.channels);
    sums[c] = clamped(sums[c]);
    totals[c] = exists ? sum8(sums[c]) : 0;
  }
  UNROLL for (uint c = 0; c < CELLS; ++c) {
    if (exists && first_x + c < p.out_size[1]) store8(p.result, TYPE, at + c * p.channels, sums[c]);
  }
  if (!NORMALIZES) return;

  const vec8 gain = load_or(HAS_GAIN, p.norm_gain, channel, 1), shift = load_or(HAS_GAIN, p.norm_bias, channel, 0);
  const vec4 means = team_sum(totals, TEAM) / p.channels;
  UNROLL for (uint c = 0; c < CELLS; ++c) {
    sums[c] -= means[c];
    totals[c] = exists ? dot8(sums[c], sums[c]) : 0;
  }
  const vec4 scales = inversesqrt(team_sum(totals, TEAM) / p.channels + p.epsilon);
  UNROLL for (uint c = 0; c < CELLS; ++c) {
    if (exists && first_x + c < p.out_size[1]) store8(p.normalized, TYPE, at + c * p.channels, times8(sums[c] * scales[c], gain) + shift);
  }
}
