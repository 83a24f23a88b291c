// What the tiers of attention's backward pass share. With p the probabilities, the scores' gradient is
// ds = p (dy v' - sum(dy y)), and dq = ds k, dk = ds' q, dv = p' dy. No score is stored, and no sum needs an atomic.
//
// A workgroup owns TILE rows of two operands, a and b, and walks the rows of two others, c and d, STEP at a time.
// The first launch owns (q, dy) and walks (k, v) with a running softmax. It gives dq, and two statistics of each query.
// The second, BY_KEYS, owns (k, v) and walks (q, dy). It gives dk and dv.

#include "rows.glsl"

layout(constant_id = 2) const uint DEPTH = 64;
layout(constant_id = 3) const uint TILE = 64;
layout(constant_id = 4) const uint STEP = 32;
layout(constant_id = 5) const uint TYPE = 0;
layout(constant_id = 6) const bool BY_KEYS = false;
layout(constant_id = 7) const bool CAUSAL = false;
layout(constant_id = 8) const bool HAS_LENGTHS = false;
layout(constant_id = 9) const uint OWN_RUN = 0;
layout(constant_id = 10) const uint OTHER_RUN = 0;
layout(constant_id = 11) const uint FRAGMENT_M = 16;
layout(constant_id = 12) const uint FRAGMENT_N = 16;
layout(constant_id = 13) const uint FRAGMENT_K = 16;

layout(buffer_reference, buffer_reference_align = 16) readonly buffer Table {
  uint a[5];
  uint b[5];
  uint c[5];
  uint d[5];
  uint da[5];
  uint db[5];
};

layout(push_constant) uniform Params {
  Pointer a;
  Pointer b;
  Pointer c;
  Pointer d;
  Pointer da;
  Pointer db;          // In the first launch this is y, and is read.
  Pointer statistics;  // For each query: log2 of the softmax's denominator, and sum(dy y).
  Pointer key_lengths;
  Pointer table;
  Pointer overflow;
  uint batch_sizes[2];
  uint heads, queries, keys;
  float scale;
} p;

const float LOG2_E = 1.44269504;

Rows a_rows, b_rows, c_rows, d_rows, da_rows, db_rows;
uint first_own, own_count, first_other, other_count, key_count, first_statistic;

// False for a workgroup past the last tile.
bool find_tile() {
  overflow_flag = p.overflow;
  own_count = BY_KEYS ? p.keys : p.queries;
  const uint tiles = ceil_div(own_count, TILE);
  const uint head = group_index() / tiles % p.heads, batch = group_index() / tiles / p.heads;
  const uint outer = batch / p.batch_sizes[1], inner = batch % p.batch_sizes[1];
  if (outer >= p.batch_sizes[0]) return false;
  Table t = Table(p.table);
  a_rows = rows_of(t.a, outer, inner, head);
  b_rows = rows_of(t.b, outer, inner, head);
  c_rows = rows_of(t.c, outer, inner, head);
  d_rows = rows_of(t.d, outer, inner, head);
  da_rows = rows_of(t.da, outer, inner, head);
  db_rows = rows_of(t.db, outer, inner, head);
  first_own = group_index() % tiles * TILE;
  first_statistic = group_index() / tiles * p.queries;
  key_count = HAS_LENGTHS ? clamp(load_int(p.key_lengths, batch), 1, int(p.keys)) : p.keys;
  first_other = BY_KEYS && CAUSAL ? first_own : 0;
  other_count = BY_KEYS ? p.queries : CAUSAL ? min(key_count, first_own + TILE) : key_count;
  return true;
}

bool is_visible(uint own, uint other) {
  return other < other_count && (BY_KEYS ? own < key_count && (!CAUSAL || own <= other) : !CAUSAL || other <= own);
}

// Rows past the end, and keys past their length, repeat the last one.
uint own_offset(Rows rows, uint own) { return row_offset(rows, min(own, (BY_KEYS ? key_count : p.queries) - 1), OWN_RUN); }
uint other_offset(Rows rows, uint other) { return row_offset(rows, min(other, other_count - 1), OTHER_RUN); }

shared vec2 statistics[STEP];

void stage_statistics(uint first) {
  for (uint i = thread_index(); i < STEP; i += THREADS) {
    statistics[i] = uintBitsToFloat(Words2(p.statistics).v[first_statistic + min(first + i, p.queries - 1)]);
  }
}

void store_statistics(uint query, float top, float total, float expected) {
  Words2(p.statistics).v[first_statistic + query] = floatBitsToUint(vec2(top + log2(total), expected));
}
