#version 460
#extension GL_GOOGLE_include_directive : require

// Any chain of elementwise ops and gathers. The program is in specialisation constants, so the driver unrolls the
// interpreter below into straight code. NVIDIA's gives up on a long one, so UNROLLED spells the loop out, which is
// slower to compile.

#include "lib/common.glsl"

layout(constant_id = 2) const uint RANK = 1;
layout(constant_id = 3) const uint WIDTH = 4;        // Entries of the last axis for each thread: 1 or 4.
layout(constant_id = 4) const uint TYPES = 0;        // 4 bits for each operand; the output is the last.
layout(constant_id = 5) const uint VECTOR_MASK = 0;  // Float operands that one aligned access reaches. Rows are then whole vectors.
layout(constant_id = 6) const uint REPEAT_MASK = 0;  // Inputs that are constant along the last axis.
layout(constant_id = 7) const bool HAS_START = false;
layout(constant_id = 8) const uint INSTRUCTIONS = 1;
layout(constant_id = 9) const uint LOW_OPS = 0;  // A bit for each op in the program.
layout(constant_id = 10) const uint HIGH_OPS = 0;
// From the low bits: op 6, dtype 4, first operand's dtype 4, input 3, and three operands of 5.
layout(constant_id = 11) const uint INSTRUCTION_0 = 0;
layout(constant_id = 12) const uint INSTRUCTION_1 = 0;
layout(constant_id = 13) const uint INSTRUCTION_2 = 0;
layout(constant_id = 14) const uint INSTRUCTION_3 = 0;
layout(constant_id = 15) const uint INSTRUCTION_4 = 0;
layout(constant_id = 16) const uint INSTRUCTION_5 = 0;
layout(constant_id = 17) const uint INSTRUCTION_6 = 0;
layout(constant_id = 18) const uint INSTRUCTION_7 = 0;
layout(constant_id = 19) const uint INSTRUCTION_8 = 0;
layout(constant_id = 20) const uint INSTRUCTION_9 = 0;
layout(constant_id = 21) const uint INSTRUCTION_10 = 0;
layout(constant_id = 22) const uint INSTRUCTION_11 = 0;
layout(constant_id = 23) const uint INSTRUCTION_12 = 0;
layout(constant_id = 24) const uint INSTRUCTION_13 = 0;
layout(constant_id = 25) const uint INSTRUCTION_14 = 0;
layout(constant_id = 26) const uint INSTRUCTION_15 = 0;
layout(constant_id = 27) const uint INSTRUCTION_16 = 0;
layout(constant_id = 28) const uint INSTRUCTION_17 = 0;
layout(constant_id = 29) const uint INSTRUCTION_18 = 0;
layout(constant_id = 30) const uint INSTRUCTION_19 = 0;
layout(constant_id = 31) const uint INSTRUCTION_20 = 0;
layout(constant_id = 32) const uint INSTRUCTION_21 = 0;
layout(constant_id = 33) const uint INSTRUCTION_22 = 0;
layout(constant_id = 34) const uint INSTRUCTION_23 = 0;

#define CAN_OCCUR(code) ((((code < 32 ? LOW_OPS : HIGH_OPS) >> (code % 32)) & 1) != 0)
#include "lib/element.glsl"

const uint MAX_RANK = 12;
const uint MAX_INSTRUCTIONS = 24;
const uint OPERANDS = 7;
const uint OUT = OPERANDS - 1;

layout(buffer_reference, buffer_reference_align = 16) readonly buffer Table {
  uint sizes[MAX_RANK];
  uint offsets[OPERANDS];
  uint strides[OPERANDS * MAX_RANK];  // Negative ones wrap around.
  uint immediates[2 * MAX_INSTRUCTIONS];     // A constant, an alpha, or a gather's stride and limit.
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

Element values[INSTRUCTIONS * WIDTH];

void execute(uint i, uint code) {
  const uint op = code & 63, type = (code >> 6) & 15, operand_type = (code >> 10) & 15, source = (code >> 14) & 7;
  const uvec2 immediate = uvec2(Table(p.table).immediates[2 * i], Table(p.table).immediates[2 * i + 1]);
  const bool is_vector = is(op, OP_INPUT) && has(VECTOR_MASK, source);
  vec4 loaded = vec4(0);
  if (is_vector) loaded = load4(p.operands[source], type_of(source), offsets[source]);

  UNROLL for (uint lane = 0; lane < WIDTH; ++lane) {
    const Element a = values[((code >> 17) & 31) * WIDTH + lane];
    const Element b = values[((code >> 22) & 31) * WIDTH + lane];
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
      result = a.x != 0 ? b : values[((code >> 27) & 31) * WIDTH + lane];
    } else if (is(op, OP_EQUAL) || is(op, OP_LESS)) {
      result = Element(is(op, OP_EQUAL) ? is_equal(a, b, operand_type) : is_less(a, b, operand_type), 0);
    } else {
      result = arithmetic(op, a, b, type, uintBitsToFloat(immediate.x));
    }
    values[i * WIDTH + lane] = result;
  }
}

void main() {
  overflow_flag = p.overflow;
  const uint index = group_index() * THREADS + thread_index();
  if (index >= p.thread_count) return;
  locate(index);

#ifdef UNROLLED
#define RUN(i) if (i < INSTRUCTIONS) execute(i, INSTRUCTION_##i);
  RUN(0) RUN(1) RUN(2) RUN(3) RUN(4) RUN(5) RUN(6) RUN(7) RUN(8) RUN(9) RUN(10) RUN(11)
  RUN(12) RUN(13) RUN(14) RUN(15) RUN(16) RUN(17) RUN(18) RUN(19) RUN(20) RUN(21) RUN(22) RUN(23)
#else
  const uint program[MAX_INSTRUCTIONS] = {
      INSTRUCTION_0, INSTRUCTION_1, INSTRUCTION_2, INSTRUCTION_3, INSTRUCTION_4, INSTRUCTION_5,
      INSTRUCTION_6, INSTRUCTION_7, INSTRUCTION_8, INSTRUCTION_9, INSTRUCTION_10, INSTRUCTION_11,
      INSTRUCTION_12, INSTRUCTION_13, INSTRUCTION_14, INSTRUCTION_15, INSTRUCTION_16, INSTRUCTION_17,
      INSTRUCTION_18, INSTRUCTION_19, INSTRUCTION_20, INSTRUCTION_21, INSTRUCTION_22, INSTRUCTION_23};
  UNROLL for (uint i = 0; i < INSTRUCTIONS; ++i) execute(i, program[i]);
#endif

  const uint last = (INSTRUCTIONS - 1) * WIDTH;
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
