// Brings a tile of each operand into registers, in cells of eight elements. A cell runs along K, or in FORM_COLUMNS
// and FORM_RUNS along M or N. Rows past the end repeat the last one, since their sums are never stored; K is padded with zeros.

const uint A_CELLS = RESIDENT > 0 ? 0 : TILE_M * TILE_K / 8, B_CELLS = TILE_N * TILE_K / 8;
const uint A_LOADS = (A_CELLS + THREADS - 1) / THREADS, B_LOADS = (B_CELLS + THREADS - 1) / THREADS;
const bool HAS_SLOPE = SLOPE_BITS != 0x3F800000u;
const uint A_SLOTS = RESIDENT > 0 ? 1 : AHEAD * A_LOADS;
const uint A_LAYOUT = A_FORM == FORM_RUNS ? FORM_COLUMNS : A_FORM;  // How its cells lie in a tile.

Packed8 a_next[A_SLOTS], b_next[AHEAD * B_LOADS];

bool has_cell(uint load, uint cells) { return (load + 1) * THREADS <= cells || load * THREADS + thread_index() < cells; }

// (index / lanes, index % lanes) for this thread's index in a load, with the constant part apart where it can be.
uvec2 split_index(uint load, uint lanes) {
  const uint index = THREADS % lanes == 0 ? thread_index() : load * THREADS + thread_index();
  return uvec2(index / lanes + (THREADS % lanes == 0 ? load * (THREADS / lanes) : 0), index % lanes);
}

// The (row, k) of a cell within its tile. Neighbouring threads take neighbours in memory.
uvec2 place_of(uint load, uint form, uint rows) {
  if (form == FORM_COLUMNS) return split_index(load, rows / 8).yx * uvec2(8, 1);
  // All of a thread's cells have one k, where that can be, so that it finds their taps once.
  const uint run = THREADS / (TILE_K / 8);
  if (form > FORM_WINDOWS && run * (TILE_K / 8) == THREADS && rows % run == 0) {
    return uvec2(load * run + thread_index() % run, thread_index() / run * 8);
  }
  if (form > FORM_WINDOWS) return split_index(load, rows).yx * uvec2(1, 8);
  uvec2 place = split_index(load, TILE_K / 8);
  // Eight threads then store rows r and r + 4, which share no bank of shared memory as r and r + 1 do.
  if (TILE_K == 32 && rows % 8 == 0) place.x = (place.x & ~7u) | (place.x & 1) << 2 | (place.x & 7) >> 1;
  return place * uvec2(1, 8);
}

// An element takes a word of the cell, whatever its type.
void load_element(inout Packed8 cell, uint i, Pointer from, uint type, uint index) {
  const uint bits = type == TYPE_F32 ? Words(from).v[index] : uint(Shorts(from).v[index]);
  if (i < 4) {
    cell.low[i % 4] = bits;
  } else {
    cell.high[i % 4] = bits;
  }
}

Packed8 packed_elements(Packed8 cell, uint type) {
  if (type == TYPE_F32) return cell;
  return Packed8(uvec4(cell.low.xz, cell.high.xz) | uvec4(cell.low.yw, cell.high.yw) << 16, uvec4(0));
}

Packed8 load_strided(Pointer from, uint type, uint index, uint stride, int count) {
  Packed8 cell = PACKED_ZEROS;
  UNROLL for (uint i = 0; i < 8; ++i) {
    if (int(i) < count) load_element(cell, i, from, type, index + i * stride);
  }
  return cell;
}

Packed8 load_matrix(Pointer from, uint type, uint form, bool aligned, uint start, uint stride, uint row, uint rows,
                    uint first_k, uint place) {
  const uint k = first_k + place;
  const bool by_columns = form == FORM_COLUMNS;
  if (RAGGED == 1 && k >= tile.end_k) return PACKED_ZEROS;
  row = min(row, by_columns ? (rows - 1) & ~7u : rows - 1);
  if (aligned && !PARTIAL_CELLS && type != TYPE_F32) {
    // In cells, and with the part that is the same at every step apart.
    const uint first = (start + (by_columns ? place * stride + row : row * stride + place)) / 8;
    return Packed8(Words4(from).v[first + first_k / 8 * (by_columns ? stride : 1)], uvec4(0));
  }
  const uint index = start + (by_columns ? k * stride + row : row * stride + k);
  const int count = PARTIAL_CELLS ? int(by_columns ? rows - row : tile.end_k - k) : 8;
  return aligned && count >= 8 ? load_packed8(from, type, index) : packed_elements(load_strided(from, type, index, 1, count), type);
}

#include "matmul_windows.glsl"

// A gathered cell is put together only now, since that waits for its loads.
Packed8 next_of_a(uint load) {
  if (A_FORM == FORM_PLANES || A_FORM == FORM_ELEMENTS) return packed_elements(a_next[load], A_TYPE);
  return IS_SHIFTED ? shifted_cell(a_next[load], shifts[load]) : a_next[load];
}

// Past the end of K it loads zeros, or the last tile again. A branch around it would have NVIDIA's compiler copy each
// cell, and so wait for it, a whole step early.
void fetch(uint set, uint first_k) {
  if (RAGGED == 0) first_k = min(first_k, tile.end_k - TILE_K);
  UNROLL for (uint i = 0; i < B_LOADS; ++i) {
    const uvec2 at = place_of(i, B_FORM, TILE_N) + uvec2(tile.column, 0);
    if (!has_cell(i, B_CELLS)) continue;
    b_next[set * B_LOADS + i] = A_FORM == FORM_SPANS ? load_span_weights(at.x, first_k + at.y)
                                : load_matrix(p.b, B_TYPE, B_FORM, B_ALIGNED, tile.b, p.b_stride, at.x, p.n, first_k, at.y);
  }
  UNROLL for (uint i = 0; i < A_LOADS; ++i) {
    const uvec2 at = place_of(i, A_LAYOUT, TILE_M) + uvec2(tile.row, 0);
    if (!has_cell(i, A_CELLS)) continue;
    a_next[set * A_LOADS + i] = A_FORM >= FORM_WINDOWS ? load_window(set, i, first_k + at.y)
                                       : load_matrix(p.a, A_TYPE, A_FORM, A_ALIGNED, tile.a, p.a_stride, at.x, p.m, first_k, at.y);
  }
}
