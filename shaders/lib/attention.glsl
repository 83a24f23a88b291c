// What the tiled attention kernels share. A workgroup takes TILE_Q queries of one head through the keys, TILE_K at a
// time, with a running softmax, so no score is ever stored in memory.

#include "rows.glsl"

layout(constant_id = 2) const uint DEPTH = 64;
layout(constant_id = 3) const uint VALUE_DEPTH = 64;
layout(constant_id = 4) const uint TILE_Q = 64;
layout(constant_id = 5) const uint TILE_K = 32;
layout(constant_id = 6) const uint IN_TYPE = 0;
layout(constant_id = 7) const uint OUT_TYPE = 0;
layout(constant_id = 8) const bool CAUSAL = false;
layout(constant_id = 9) const bool ALIGNED = false;
layout(constant_id = 10) const uint QUERY_RUN = 0;
layout(constant_id = 11) const uint KEY_RUN = 0;
layout(constant_id = 12) const bool HAS_LENGTHS = false;
layout(constant_id = 13) const bool HAS_MASK = false;
layout(constant_id = 14) const uint MASK_TYPE = 0;
layout(constant_id = 15) const uint QUERIES = 1;  // The portable tier's.
layout(constant_id = 16) const uint FRAGMENT_M = 16;
layout(constant_id = 17) const uint FRAGMENT_N = 16;
layout(constant_id = 18) const uint FRAGMENT_K = 16;
layout(constant_id = 19) const uint RESULT_PARTS = 1;  // The KHR tier's results pass through shared memory in so many.

layout(buffer_reference, buffer_reference_align = 16) readonly buffer Table {
  uint q[5];
  uint k[5];
  uint v[5];
  uint result[5];
  uint mask[5];  // Its positions are queries.
};

layout(push_constant) uniform Params {
  Pointer q;
  Pointer k;
  Pointer v;
  Pointer result;
  Pointer key_lengths;
  Pointer mask;
  Pointer table;
  uint batch_sizes[2];
  uint heads, queries, keys;
  float scale;  // Times log2(e), for exp2.
} p;

Rows q_rows, k_rows, v_rows, result_rows, mask_rows;
uint first_query, key_count;

// False for a workgroup past the last tile.
bool find_tile() {
  const uint tiles = ceil_div(p.queries, TILE_Q);
  const uint head = group_index() / tiles % p.heads, batch = group_index() / tiles / p.heads;
  const uint outer = batch / p.batch_sizes[1], inner = batch % p.batch_sizes[1];
  if (outer >= p.batch_sizes[0]) return false;
  Table t = Table(p.table);
  q_rows = rows_of(t.q, outer, inner, head);
  k_rows = rows_of(t.k, outer, inner, head);
  v_rows = rows_of(t.v, outer, inner, head);
  result_rows = rows_of(t.result, outer, inner, head);
  if (HAS_MASK) mask_rows = rows_of(t.mask, outer, inner, head);
  first_query = group_index() % tiles * TILE_Q;
  key_count = HAS_LENGTHS ? clamp(load_int(p.key_lengths, batch), 1, int(p.keys)) : p.keys;
  if (CAUSAL) key_count = min(key_count, first_query + TILE_Q);
  return true;
}

bool sees(uint query, uint key) { return key < key_count && (!CAUSAL || key <= query); }

// A score in powers of two, with the mask added; -inf for a key that the query does not see.
float masked_score(float score, uint query, uint key) {
  if (HAS_MASK) {
    const float mask = load1(p.mask, MASK_TYPE, row_offset(mask_rows, min(query, p.queries - 1), QUERY_RUN) + min(key, p.keys - 1));
    // The lowest float must stay finite, or a row of them would count as seeing nothing.
    score += mask < -2e38 && mask > -INFINITY ? -3e38 : mask * 1.44269504;
  }
  return sees(query, key) ? score : -INFINITY;
}

// What a query's weighted values are multiplied by. One that sees no key gives zeros.
float normalizer(float total) { return HAS_MASK && total == 0 ? 0 : 1 / total; }
