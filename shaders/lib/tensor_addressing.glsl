// What the shaders with workgroup-wide matrices share. Include it after common.glsl.

layout(buffer_reference, buffer_reference_align = 16) buffer Halves { float16_t v[]; };
layout(buffer_reference, buffer_reference_align = 16) buffer Floats { float v[]; };

#define Matrix(type, rows, columns, use) coopmat<type, gl_ScopeWorkgroup, rows, columns, use>
#define TRANSPOSED createTensorViewNV(2, false, 1, 0)
#define LAYOUT(mode, rows, columns, stride) \
  setTensorLayoutStrideNV(setTensorLayoutDimensionNV(createTensorLayoutNV(2, mode), rows, columns), stride, 1)

// Masking changes nothing, but proves the alignment that vector accesses need.
uint aligned(uint x) { return x & ~7u; }

// For coopMatPerElementNV, before a store as f16. Then call watch(largest_stored).
float largest_stored = 0;
float note_magnitude(const in uint row, const in uint column, const in float x) {
  largest_stored = max(largest_stored, abs(x));
  return x;
}
