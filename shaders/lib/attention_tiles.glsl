// How the cooperative-matrix tiers bring keys and values, of aligned f16 with DEPTH = VALUE_DEPTH, into shared memory.
// That is counted in cells of 16 bytes, with a spare one in each row against bank conflicts.

const uint LANES = DEPTH / 8;
const uint PITCH = LANES + 1;
const uint LOADS = (TILE_K * LANES + THREADS - 1) / THREADS;
shared uvec4 k_tile[TILE_K * PITCH];
shared uvec4 v_tile[TILE_K * PITCH];

uvec4 k_next[LOADS], v_next[LOADS];

// Keys past the end repeat the last one, and get a weight of 0.
void fetch(uint first_key) {
  UNROLL for (uint i = 0; i < LOADS; ++i) {
    const uint cell = i * THREADS + thread_index(), key = min(first_key + cell / LANES, key_count - 1);
    k_next[i] = Words4(p.k).v[row_offset(k_rows, key, KEY_RUN) / 8 + cell % LANES];
    v_next[i] = Words4(p.v).v[row_offset(v_rows, key, KEY_RUN) / 8 + cell % LANES];
  }
}

void stage() {
  UNROLL for (uint i = 0; i < LOADS; ++i) {
    const uint cell = i * THREADS + thread_index();
    if (cell >= TILE_K * LANES) break;
    k_tile[cell / LANES * PITCH + cell % LANES] = k_next[i];
    v_tile[cell / LANES * PITCH + cell % LANES] = v_next[i];
  }
}
