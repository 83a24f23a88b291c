#version 460
#extension GL_GOOGLE_include_directive : require

// Sum, product, extreme or argmax of each row. Long rows take two launches: chunks to partials, then partials.

#include "lib/common.glsl"
#include "lib/element.glsl"

layout(constant_id = 2) const uint OP = 0;  // add, multiply, minimum, maximum or argmax
layout(constant_id = 3) const uint IN_TYPE = 0;
layout(constant_id = 4) const uint OUT_TYPE = 0;
layout(constant_id = 5) const uint TEAM = 1;
layout(constant_id = 6) const uint RANK = 1;
layout(constant_id = 7) const bool READS_PARTIALS = false;
layout(constant_id = 8) const bool WRITES_PARTIALS = false;

const uint MAX_RANK = 8;

layout(push_constant) uniform Params {
  Pointer x;
  Pointer result;
  uint rows, columns, column_stride;
  uint chunks, chunk_length;
  uint sizes[MAX_RANK];
  uint strides[MAX_RANK];
} p;

// A partial is a value in xy, its column in z, and in w whether it holds anything.
shared uvec4 partials[THREADS];

bool ranks_above(uvec4 a, uvec4 b) {
  const bool a_nan = is_float(IN_TYPE) && is_nan(as_float(a.xy)), b_nan = is_float(IN_TYPE) && is_nan(as_float(b.xy));
  if (a_nan != b_nan) return a_nan;
  return a_nan || is_equal(a.xy, b.xy, IN_TYPE) ? a.z < b.z : is_less(b.xy, a.xy, IN_TYPE);
}

uvec4 combined(uvec4 a, uvec4 b) {
  if (a.w == 0 || b.w == 0) return a.w == 0 ? b : a;
  if (OP == OP_ARGMAX) return ranks_above(a, b) ? a : b;
  return uvec4(arithmetic(OP, a.xy, b.xy, IN_TYPE, 0), 0, 1);
}

void main() {
  const uint thread = thread_index(), lane = thread % TEAM;
  const uint task = group_index() * (THREADS / TEAM) + thread / TEAM;
  const bool exists = task < p.rows * p.chunks;

  uint row = WRITES_PARTIALS ? task / p.chunks : task;
  const uint first = (task - row * p.chunks) * p.chunk_length;
  const uint end = exists ? min(p.columns, first + p.chunk_length) : 0;
  uint offset = 0;
  UNROLL for (uint back = 1; back < RANK; ++back) {
    offset += row % p.sizes[RANK - back] * p.strides[RANK - back];
    row /= p.sizes[RANK - back];
  }
  offset += row * p.strides[0];

  uvec4 total = uvec4(0);
  for (uint column = first + lane; column < end; column += TEAM) {
    const uint at = offset + column * p.column_stride;
    total = combined(total, READS_PARTIALS ? Words4(p.x).v[at] : uvec4(load_element(p.x, IN_TYPE, at), column, 1));
  }
  UNROLL for (uint reach = TEAM / 2; reach > 0; reach /= 2) {
    partials[thread] = total;
    barrier();
    if (lane < reach) total = combined(total, partials[thread + reach]);
    barrier();
  }

  if (!exists || lane != 0) return;
  if (WRITES_PARTIALS) {
    Words4(p.result).v[task] = total;
  } else {
    store_element(p.result, OUT_TYPE, task, OP == OP_ARGMAX ? Element(total.z, 0) : total.xy);
  }
}
