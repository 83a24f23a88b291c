// What the tiers of wide attention share: at most 32 positions with very long heads, as across the channels of an
// image. The depth is split over the device, and summed in a fixed order in f32. There are two launches: partial
// scores, and their softmax. A plain product then mixes the values.

layout(constant_id = 2) const uint PHASE = 0;
layout(constant_id = 3) const uint IN_TYPE = 0;
layout(constant_id = 4) const uint OUT_TYPE = 0;
layout(constant_id = 5) const bool VECTORS = false;  // All 32 positions exist, adjacent and aligned.
layout(constant_id = 6) const uint FRAGMENT = 16;  // The KHR tier alone, which needs a cube.

layout(push_constant) uniform Params {
  Pointer q;
  Pointer k;
  Pointer partials;
  Pointer weights;
  uint batch, heads, queries, keys;
  uint depth, splits, split_depth;
  uint q_strides[4];
  uint k_strides[4];
  float scale;
} p;

const uint SIDE = 32, QUADS = SIDE / 4;
const uint CELLS = 64;  // Entries of the depth in flight.

uint head_start(uint strides[4], uint head) { return head / p.heads * strides[0] + head % p.heads * strides[1]; }

// False for a workgroup past the last. Heads are innermost, since neighbouring heads share cache lines.
bool find_part(out uint head, out uint part) {
  const uint parts = PHASE == 1 ? 1 : p.splits;
  head = group_index() / (p.heads * parts) * p.heads + group_index() % p.heads;
  part = group_index() / p.heads % parts;
  return head < p.batch * p.heads;
}
