#version 460
#extension GL_GOOGLE_include_directive : require

// Any chain of elementwise ops and gathers. The program is in specialisation constants, so the driver unrolls the
// interpreter below into straight code.

#include "lib/common.glsl"

layout(constant_id = 2) const uint RANK = 1;
layout(constant_id = 3) const uint WIDTH = 4;        // Entries of the last axis for each thread: 1 or 4.
layout(constant_id = 4) const uint TYPES = 0;        // 4 bits for each operand; the output is the last.
layout(constant_id = 5) const uint VECTOR_MASK = 0;  // Float operands that one aligned access reaches. Rows are then whole vectors.
layout(constant_id = 6) const uint REPEAT_MASK = 0;  // Inputs that are constant along the last axis.
layout(constant_id = 7) const bool HAS_START = false;
layout(constant_id = 8) const uint STEPS = 1;
layout(constant_id = 9) const uint LOW_OPS = 0;  // A bit for each op in the program.
layout(constant_id = 10) const uint HIGH_OPS = 0;
// From the low bits: op 6, dtype 3, first operand's dtype 3, input 3, and three operands of 5.
layout(constant_id = 11) const uint STEP_0 = 0;
layout(constant_id = 12) const uint STEP_1 = 0;
layout(constant_id = 13) const uint STEP_2 = 0;
layout(constant_id = 14) const uint STEP_3 = 0;
layout(constant_id = 15) const uint STEP_4 = 0;
layout(constant_id = 16) const uint STEP_5 = 0;
layout(constant_id = 17) const uint STEP_6 = 0;
layout(constant_id = 18) const uint STEP_7 = 0;
layout(constant_id = 19) const uint STEP_8 = 0;
layout(constant_id = 20) const uint STEP_9 = 0;
layout(constant_id = 21) const uint STEP_10 = 0;
layout(constant_id = 22) const uint STEP_11 = 0;
layout(constant_id = 23) const uint STEP_12 = 0;
layout(constant_id = 24) const uint STEP_13 = 0;
layout(constant_id = 25) const uint STEP_14 = 0;
layout(constant_id = 26) const uint STEP_15 = 0;
layout(constant_id = 27) const uint STEP_16 = 0;
layout(constant_id = 28) const uint STEP_17 = 0;
layout(constant_id = 29) const uint STEP_18 = 0;
layout(constant_id = 30) const uint STEP_19 = 0;
layout(constant_id = 31) const uint STEP_20 = 0;
layout(constant_id = 32) const uint STEP_21 = 0;
layout(constant_id = 33) const uint STEP_22 = 0;
layout(constant_id = 34) const uint STEP_23 = 0;

#define CAN_OCCUR(code) ((((code < 32 ? LOW_OPS : HIGH_OPS) >> (code % 32)) & 1) != 0)
#include "lib/element.glsl"

const uint MAX_RANK = 12;
const uint MAX_STEPS = 24;
const uint OPERANDS = 7;
const uint OUT = OPERANDS - 1;

layout(buffer_reference, buffer_reference_align = 16) readonly buffer Table {
  uint sizes[MAX_RANK];
  uint offsets[OPERANDS];
  uint strides[OPERANDS * MAX_RANK];  // Negative ones wrap around.
  uint immediates[2 * MAX_STEPS];     // A constant, an alpha, or a gather's stride and limit.
};

layout(push_constant) uniform Params {
  Pointer operands[OPERANDS];
  Pointer start;
  Pointer table;
  Pointer overflow;
  uint thread_count;
  uint start_stride;
  int start_max;
} p;

uint type_of(uint operand) { return bitfieldExtract(TYPES, int(4 * operand), 4); }
bool has(uint mask, uint operand) { return ((mask >> operand) & 1) != 0; }
uint last_stride(uint operand) { return Table(p.table).strides[operand * MAX_RANK + RANK - 1]; }

uint offsets[OPERANDS];
uint count;  // Of this thread's entries, how many exist.

void locate(uint index) {
  Table table = Table(p.table);
  UNROLL for (uint i = 0; i < OPERANDS; ++i) offsets[i] = table.offsets[i];
  UNROLL for (uint back = 0; back < RANK; ++back) {
    const uint axis = RANK - 1 - back;
    const uint size = back == 0 ? ceil_div(table.sizes[axis], WIDTH) : table.sizes[axis];
    uint position = axis == 0 ? index : index % size;
    if (axis > 0) index /= size;
    if (back == 0) {
      position *= WIDTH;
      count = WIDTH == 1 || VECTOR_MASK != 0 ? WIDTH : min(WIDTH, table.sizes[axis] - position);
    }
    UNROLL for (uint i = 0; i < OPERANDS; ++i) offsets[i] += position * table.strides[i * MAX_RANK + axis];
  }
  if (HAS_START) offsets[OUT] += clamp(load_int(p.start, 0), 0, p.start_max) * p.start_stride;
}

uint gathered_position(Element index, uint limit) {
  if (is_negative(index)) index = integer_sum(index, uvec2(limit, 0));
  return is_negative(index) ? 0 : index.y != 0 ? limit - 1 : min(index.x, limit - 1);
}

void main() {
  overflow_flag = p.overflow;
  const uint index = group_index() * THREADS + thread_index();
  if (index >= p.thread_count) return;
  locate(index);

  const uint program[MAX_STEPS] = {
      STEP_0, STEP_1, STEP_2, STEP_3, STEP_4, STEP_5, STEP_6, STEP_7, STEP_8, STEP_9, STEP_10, STEP_11,
      STEP_12, STEP_13, STEP_14, STEP_15, STEP_16, STEP_17, STEP_18, STEP_19, STEP_20, STEP_21, STEP_22, STEP_23};
  Element values[STEPS * WIDTH];
  UNROLL for (uint i = 0; i < STEPS; ++i) {
    const uint code = program[i];
    const uint op = code & 63, type = (code >> 6) & 7, operand_type = (code >> 9) & 7, source = (code >> 12) & 7;
    const uvec2 immediate = uvec2(Table(p.table).immediates[2 * i], Table(p.table).immediates[2 * i + 1]);
    const bool is_vector = is(op, OP_INPUT) && has(VECTOR_MASK, source);
    vec4 loaded = vec4(0);
    if (is_vector) loaded = load4(p.operands[source], type_of(source), offsets[source]);

    UNROLL for (uint lane = 0; lane < WIDTH; ++lane) {
      const Element a = values[((code >> 15) & 31) * WIDTH + lane];
      const Element b = values[((code >> 20) & 31) * WIDTH + lane];
      Element result;
      if (is_vector) {
        result = from_float(loaded[lane]);
      } else if (is(op, OP_INPUT) || is(op, OP_GATHER_ELEMENTS)) {
        uint at = offsets[source];
        // Lanes past the end repeat the last one.
        if (!has(REPEAT_MASK, source)) at += min(lane, count - 1) * last_stride(source);
        if (is(op, OP_GATHER_ELEMENTS)) at += gathered_position(a, immediate.y) * immediate.x;
        result = load_element(p.operands[source], type_of(source), at);
      } else if (is(op, OP_CONSTANT)) {
        result = immediate;
      } else if (is(op, OP_CAST)) {
        result = converted(a, operand_type, type);
      } else if (is(op, OP_SELECT)) {
        result = a.x != 0 ? b : values[((code >> 25) & 31) * WIDTH + lane];
      } else if (is(op, OP_EQUAL) || is(op, OP_LESS)) {
        result = Element(is(op, OP_EQUAL) ? is_equal(a, b, operand_type) : is_less(a, b, operand_type), 0);
      } else {
        result = arithmetic(op, a, b, type, uintBitsToFloat(immediate.x));
      }
      values[i * WIDTH + lane] = result;
    }
  }

  const uint last = (STEPS - 1) * WIDTH;
  if (has(VECTOR_MASK, OUT)) {
    vec4 results = vec4(0);
    UNROLL for (uint lane = 0; lane < WIDTH; ++lane) results[lane] = as_float(values[last + lane]);
    store4(p.operands[OUT], type_of(OUT), offsets[OUT], results);
  } else {
    UNROLL for (uint lane = 0; lane < WIDTH; ++lane) {
      if (lane < count) store_element(p.operands[OUT], type_of(OUT), offsets[OUT] + lane * last_stride(OUT), values[last + lane]);
    }
  }
}
