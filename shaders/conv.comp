#version 460
#extension GL_GOOGLE_include_directive : require

// Direct convolution for any layout, where there are too few channels for a matmul. A thread makes four adjacent
// cells of FILTERS channels. Weights pass through shared memory in runs of TAPS along a row of the kernel.

#include "lib/common.glsl"
#include "lib/epilogue.glsl"

layout(constant_id = 2) const uint FILTERS = 8;  // 4 or 8.
layout(constant_id = 3) const uint TAPS = 1;     // The kernel's width where cells share inputs; else 1.
layout(constant_id = 4) const uint X_TYPE = 0;
layout(constant_id = 5) const uint W_TYPE = 0;
layout(constant_id = 6) const uint OUT_TYPE = 0;
layout(constant_id = 7) const uint RESIDUAL_TYPE = 0;
layout(constant_id = 8) const bool HAS_BIAS = false;
layout(constant_id = 9) const bool HAS_RESIDUAL = false;

layout(buffer_reference, buffer_reference_align = 16) readonly buffer Table {
  uint batch, groups, channels, filters;  // The last two for each group.
  uint in_size[2];
  uint out_size[2];
  uint kernel[2];
  uint stride[2];
  uint padding[2];
  uint dilation[2];
  uint x_strides[4];
  uint result_strides[4];
  uint residual_strides[4];
};

layout(push_constant) uniform Params {
  Pointer x;
  Pointer w;
  Pointer result;
  Pointer bias;
  Pointer residual;
  Pointer table;
  Pointer overflow;
  float scale;
} p;

const uint QUADS = FILTERS / 4;
const uint RUNS = 256 / TAPS;
shared vec4 weights[RUNS * TAPS * QUADS];

uint offset_of(uint strides[4], uint n, uint c, uint y, uint x) {
  return n * strides[0] + c * strides[1] + y * strides[2] + x * strides[3];
}

// Runs are numbered by kernel row, then place in the row, then input channel.
void stage_weights(uint first_run, uint runs, uint group, uint first_filter) {
  Table t = Table(p.table);
  for (uint i = thread_index(); i < runs * TAPS * QUADS; i += THREADS) {
    const uint run = first_run + i / (TAPS * QUADS), tap = run / t.channels * TAPS + i / QUADS % TAPS;
    const uint from = first_filter + i % QUADS * 4;
    const uint at = ((tap * t.channels + run % t.channels) * t.groups + group) * t.filters + from;
    weights[i] = load_up_to4(p.w, W_TYPE, at, int(t.filters) - int(from), false);
  }
}

void main() {
  overflow_flag = p.overflow;
  Table t = Table(p.table);
  const uint channels = t.channels, width = t.in_size[1], height = t.in_size[0];
  const uint blocks = ceil_div(t.filters, FILTERS), across = ceil_div(t.out_size[1], 4);
  const uint first_filter = group_index() % blocks * FILTERS, group = group_index() / blocks % t.groups;
  const uint cell = group_index() / blocks / t.groups * THREADS + thread_index();
  const uint first_x = cell % across * 4, y = cell / across % t.out_size[0], n = cell / across / t.out_size[0];
  const uint channel_stride = t.x_strides[1], column_stride = t.x_strides[3], step_x = TAPS > 1 ? 1 : t.stride[1];

  vec4 sums[4 * QUADS];
  UNROLL for (uint i = 0; i < 4 * QUADS; ++i) sums[i] = vec4(0);

  const uint runs_across = t.kernel[1] / TAPS, all_runs = t.kernel[0] * runs_across * channels;
  for (uint first_run = 0; first_run < all_runs; first_run += RUNS) {
    const uint end = min(first_run + RUNS, all_runs);
    barrier();
    stage_weights(first_run, end - first_run, group, first_filter);
    barrier();
    for (uint run = first_run; run < end;) {
      const uint place = run / channels, place_end = min(end, (place + 1) * channels);
      // Coordinates left of the image wrap around to large numbers.
      const uint in_y = y * t.stride[0] + place / runs_across * t.dilation[0] - t.padding[0];
      const uint in_x = first_x * step_x + place % runs_across * t.dilation[1] - t.padding[1];
      const bool row_exists = n < t.batch && in_y < height;
      uint at = offset_of(t.x_strides, n, group * channels + run % channels, in_y, in_x);
      for (; run < place_end; ++run, at += channel_stride) {
        float window[TAPS + 3];
        UNROLL for (uint i = 0; i < TAPS + 3; ++i) {
          window[i] = row_exists && in_x + i * step_x < width ? load1(p.x, X_TYPE, at + i * step_x * column_stride) : 0;
        }
        UNROLL for (uint i = 0; i < TAPS * QUADS; ++i) {
          const vec4 w = weights[(run - first_run) * TAPS * QUADS + i];
          UNROLL for (uint c = 0; c < 4; ++c) sums[c * QUADS + i % QUADS] += window[c + i / QUADS] * w;
        }
      }
    }
  }

  if (n >= t.batch) return;
  const uint out_width = t.out_size[1], filters = t.filters;
  const uvec2 result_strides = uvec2(t.result_strides[1], t.result_strides[3]);
  const uvec2 residual_strides = uvec2(t.residual_strides[1], t.residual_strides[3]);
  const uint channel = group * filters + first_filter;
  const uint to = offset_of(t.result_strides, n, channel, y, first_x);
  const uint from = offset_of(t.residual_strides, n, channel, y, first_x);
  UNROLL for (uint f = 0; f < FILTERS; ++f) {
    if (first_filter + f >= filters) break;
    const float bias = HAS_BIAS ? load1(p.bias, TYPE_F32, channel + f) : 0;
    UNROLL for (uint c = 0; c < 4; ++c) {
      if (first_x + c >= out_width) break;
      float value = activated(sums[c * QUADS + f / 4][f % 4] * p.scale + bias);
      if (HAS_RESIDUAL) value += load1(p.residual, RESIDUAL_TYPE, from + f * residual_strides.x + c * residual_strides.y);
      store1(p.result, OUT_TYPE, to + f * result_strides.x + c * result_strides.y, clamped(value));
    }
  }
}
