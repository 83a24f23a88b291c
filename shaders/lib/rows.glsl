// One head of an attention's operand: where each position's row starts.

struct Rows {
  uint start, outer, inner;
};

// The strides are of the outer and inner batch, the head, and the outer and inner position.
Rows rows_of(uint strides[5], uint outer, uint inner, uint head) {
  return Rows(outer * strides[0] + inner * strides[1] + head * strides[2], strides[3], strides[4]);
}

// `run` is the inner dim of a length that has two, as a window has; 0 for a plain length.
uint row_offset(Rows rows, uint position, uint run) {
  if (run == 0) return rows.start + position * rows.inner;
  return rows.start + position / max(run, 1) * rows.outer + position % max(run, 1) * rows.inner;
}
