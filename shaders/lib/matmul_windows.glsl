// How matmul_loads.glsl reads a convolution's windows in place. K counts (kernel row, kernel column, channel), or in
// FORM_SPANS (kernel row, channel, kernel column), with the columns padded to whole cells. Coordinates in the padding
// wrap around to large numbers.

uvec3 corners[A_SLOTS];  // Of each load's window: its y, its x and its offset.
uvec4 x_strides;
uvec2 in_size, dilation, radices;
vec2 reciprocals;

void find_windows() {
  if (A_FORM < FORM_WINDOWS) return;
  Table t = Table(p.table);
  x_strides = uvec4(t.x_strides[0], A_FORM == FORM_WINDOWS ? 1 : t.x_strides[1], t.x_strides[2], t.x_strides[3]);
  in_size = uvec2(t.in_size[0], t.in_size[1]);
  dilation = uvec2(t.dilation[0], t.dilation[1]);
  radices = uvec2(t.radices[0], t.radices[1]);
  reciprocals = vec2(t.reciprocals[0], t.reciprocals[1]);
  UNROLL for (uint i = 0; i < A_LOADS; ++i) {
    const uvec3 cell = cell_of(min(tile.row + place_of(i, A_LAYOUT, TILE_M).x, p.m - 1));
    const uint y = cell.y * t.stride[0] - t.padding[0], x = cell.z * t.stride[1] - t.padding[1];
    corners[i] = uvec3(y, x, tile.a + cell.x * x_strides[0] + y * x_strides[2] + x * x_strides[3]);
  }
}

// The (kernel row, kernel column, channel) of k. The quotients are exact while k < 2^20.
uvec3 digits_of(uint k) {
  const uint rest = uint((k + 0.5) * reciprocals.x), row = uint((rest + 0.5) * reciprocals.y);
  const uvec3 digits = uvec3(row, rest - row * radices.y, k - rest * radices.x);
  return A_FORM == FORM_SPANS ? digits.xzy : digits;
}

// What k adds to a corner.
uvec3 tap_of(uint k) {
  const uvec3 digits = digits_of(k);
  const uvec2 reach = digits.xy * dilation;
  return uvec3(reach, digits.z * x_strides[1] + reach.x * x_strides[2] + reach.y * x_strides[3]);
}

bool is_inside(uvec3 at, uint k) { return at.x < in_size.x && at.y < in_size.y && (RAGGED == 0 || k < tile.end_k); }

// ---- Eight f16 from anywhere in an aligned line are part of two cells, each wholly inside the line or outside it

const bool IS_SHIFTED = A_FORM >= FORM_RUNS;
uint shifts[A_SLOTS];  // Entries to drop from the front, plus 8 times those that count.

Packed8 load_both_cells(uvec3 at, uint k) {
  const uvec3 first = at - uvec3(0, at.y % 8, at.y % 8);
  Packed8 cells = PACKED_ZEROS;
  if (is_inside(first, k)) cells.low = Words4(p.a).v[first.z / 8];
  if (is_inside(first + uvec3(0, 8, 8), k) && at.y % 8 != 0) cells.high = Words4(p.a).v[(first.z + 8) / 8];
  return cells;
}

Packed8 shifted_cell(Packed8 cells, uint shift) {
  const uvec4 low = mix(cells.low, uvec4(cells.low.zw, cells.high.xy), bvec4((shift & 4) != 0));
  const uvec2 high = mix(cells.high.xy, cells.high.zw, bvec2((shift & 4) != 0));
  const uvec4 words = mix(low, uvec4(low.yzw, high.x), bvec4((shift & 2) != 0));
  const uint last = mix(high.x, high.y, (shift & 2) != 0);
  uvec4 cell = mix(words, words >> 16 | uvec4(words.yzw, last) << 16, bvec4((shift & 1) != 0));
  // Entries past the window meet weights of 0, but might be infinite.
  if (A_FORM == FORM_SPANS) {
    const uvec4 counts = uvec4(shift / 8), starts = uvec4(0, 2, 4, 6);
    cell &= mix(mix(uvec4(0), uvec4(0xFFFF), greaterThan(counts, starts)), uvec4(~0u), greaterThan(counts, starts + 1));
  }
  return Packed8(cell, uvec4(0));
}

// The weights have no padding in their rows. They are aligned.
Packed8 load_span_weights(uint column, uint k) {
  Table t = Table(p.table);
  const uvec3 digits = digits_of(k);
  const uint row = (digits.x * t.kernel_width + digits.y) * radices.y + digits.z;
  if (digits.y >= t.kernel_width || k >= tile.end_k) return PACKED_ZEROS;
  return load_packed8(p.b, B_TYPE, tile.b + row * p.b_stride + min(column, p.n - 8));
}

Packed8 load_window(uint set, uint load, uint k) {
  const uvec3 at = corners[load] + tap_of(k);
  if (IS_SHIFTED) {
    shifts[set * A_LOADS + load] = at.y % 8 + (A_FORM == FORM_SPANS ? 8 * (Table(p.table).kernel_width - digits_of(k).y) : 0);
    return load_both_cells(at, k);
  }
  Packed8 cell = PACKED_ZEROS;
  if (A_FORM == FORM_ELEMENTS) {
    UNROLL for (uint i = 0; i < 8; ++i) {
      const uvec3 own = corners[load] + tap_of(k + i);
      if (is_inside(own, k + i)) load_element(cell, i, p.a, A_TYPE, own.z);
    }
  } else if (is_inside(at, k)) {
    cell = A_FORM == FORM_WINDOWS ? load_packed8(p.a, A_TYPE, at.z) : load_strided(p.a, A_TYPE, at.z, x_strides[1], 8);
  }
  return cell;
}
