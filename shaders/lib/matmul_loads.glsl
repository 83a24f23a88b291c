// Brings a tile of each operand into registers, in cells of eight elements. A cell runs along K, or in FORM_COLUMNS
// along M or N. Rows past the end repeat the last one, since their sums are never stored; K is padded with zeros.

const uint A_CELLS = TILE_M * TILE_K / 8, B_CELLS = TILE_N * TILE_K / 8;
const uint A_LOADS = (A_CELLS + THREADS - 1) / THREADS, B_LOADS = (B_CELLS + THREADS - 1) / THREADS;
const bool HAS_SLOPE = SLOPE_BITS != 0x3F800000u;

Packed8 a_next[A_LOADS], b_next[B_LOADS];

bool has_cell(uint load, uint cells) { return (load + 1) * THREADS <= cells || load * THREADS + thread_index() < cells; }

// (index / lanes, index % lanes) for this thread's index in a load, with the constant part apart where it can be.
uvec2 split_index(uint load, uint lanes) {
  const uint index = THREADS % lanes == 0 ? thread_index() : load * THREADS + thread_index();
  return uvec2(index / lanes + (THREADS % lanes == 0 ? load * (THREADS / lanes) : 0), index % lanes);
}

// The (row, k) of a cell within its tile. Neighbouring threads take neighbours in memory.
uvec2 place_of(uint load, uint form, uint rows) {
  if (form == FORM_COLUMNS) return split_index(load, rows / 8).yx * uvec2(8, 1);
  if (form == FORM_PLANES || form == FORM_ELEMENTS) return split_index(load, rows).yx * uvec2(1, 8);
  return split_index(load, TILE_K / 8) * uvec2(1, 8);
}

void load_element(inout Packed8 cell, uint i, Pointer from, uint type, uint index) {
  if (type != TYPE_F32) {
    cell.low[i / 2] |= uint(Shorts(from).v[index]) << (i % 2 * 16);
  } else if (i < 4) {
    cell.low[i % 4] = Words(from).v[index];
  } else {
    cell.high[i % 4] = Words(from).v[index];
  }
}

Packed8 load_strided(Pointer from, uint type, uint index, uint stride, int count) {
  Packed8 cell = PACKED_ZEROS;
  UNROLL for (uint i = 0; i < 8; ++i) {
    if (int(i) < count) load_element(cell, i, from, type, index + i * stride);
  }
  return cell;
}

Packed8 load_matrix(Pointer from, uint type, uint form, bool aligned, uint start, uint stride, uint row, uint rows, uint k) {
  const bool by_columns = form == FORM_COLUMNS;
  if (RAGGED == 1 && k >= tile.end_k) return PACKED_ZEROS;
  row = min(row, by_columns ? (rows - 1) & ~7u : rows - 1);
  const uint index = start + (by_columns ? k * stride + row : row * stride + k);
  const int count = PARTIAL_CELLS ? int(by_columns ? rows - row : tile.end_k - k) : 8;
  return aligned && count >= 8 ? load_packed8(from, type, index) : load_strided(from, type, index, 1, count);
}

// ---- Windows. K counts (kernel row, kernel column, channel). Coordinates in the padding wrap around to large numbers.

uvec3 corners[A_LOADS];  // Of each load's window: its y, its x and its offset.
uvec4 x_strides;
uvec2 in_size, dilation, radices;
vec2 reciprocals;

void find_windows() {
  if (A_FORM < FORM_WINDOWS) return;
  Table t = Table(p.table);
  x_strides = uvec4(t.x_strides[0], A_FORM == FORM_WINDOWS ? 1 : t.x_strides[1], t.x_strides[2], t.x_strides[3]);
  in_size = uvec2(t.in_size[0], t.in_size[1]);
  dilation = uvec2(t.dilation[0], t.dilation[1]);
  radices = uvec2(t.channels, t.kernel_width);
  reciprocals = vec2(t.per_channel, t.per_kernel_row);
  UNROLL for (uint i = 0; i < A_LOADS; ++i) {
    const uvec3 cell = cell_of(min(tile.row + place_of(i, A_FORM, TILE_M).x, p.m - 1));
    const uint y = cell.y * t.stride[0] - t.padding[0], x = cell.z * t.stride[1] - t.padding[1];
    corners[i] = uvec3(y, x, tile.a + cell.x * x_strides[0] + y * x_strides[2] + x * x_strides[3]);
  }
}

// What k adds to a corner. The quotients are exact while k < 2^20.
uvec3 tap_of(uint k) {
  const uint tap = uint((k + 0.5) * reciprocals.x), row = uint((tap + 0.5) * reciprocals.y);
  const uvec2 reach = uvec2(row, tap - row * radices.y) * dilation;
  return uvec3(reach, (k - tap * radices.x) * x_strides[1] + reach.x * x_strides[2] + reach.y * x_strides[3]);
}

bool is_inside(uvec3 at, uint k) { return at.x < in_size.x && at.y < in_size.y && (RAGGED == 0 || k < tile.end_k); }

Packed8 load_window(uvec3 corner, uint k) {
  Packed8 cell = PACKED_ZEROS;
  if (A_FORM == FORM_ELEMENTS) {
    UNROLL for (uint i = 0; i < 8; ++i) {
      const uvec3 at = corner + tap_of(k + i);
      if (is_inside(at, k + i)) load_element(cell, i, p.a, A_TYPE, at.z);
    }
  } else {
    const uvec3 at = corner + tap_of(k);
    if (is_inside(at, k)) cell = A_FORM == FORM_WINDOWS ? load_packed8(p.a, A_TYPE, at.z) : load_strided(p.a, A_TYPE, at.z, x_strides[1], 8);
  }
  return cell;
}

void fetch(uint first_k) {
  UNROLL for (uint i = 0; i < B_LOADS; ++i) {
    const uvec2 at = place_of(i, B_FORM, TILE_N) + uvec2(tile.column, first_k);
    if (has_cell(i, B_CELLS)) b_next[i] = load_matrix(p.b, B_TYPE, B_FORM, B_ALIGNED, tile.b, p.b_stride, at.x, p.n, at.y);
  }
  UNROLL for (uint i = 0; i < A_LOADS; ++i) {
    const uvec2 at = place_of(i, A_FORM, TILE_M) + uvec2(tile.row, first_k);
    if (!has_cell(i, A_CELLS)) continue;
    a_next[i] = A_FORM >= FORM_WINDOWS ? load_window(corners[i], at.y)
                                       : load_matrix(p.a, A_TYPE, A_FORM, A_ALIGNED, tile.a, p.a_stride, at.x, p.m, at.y);
  }
}
