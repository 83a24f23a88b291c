// Typed loads and stores. Indices count elements; `type` is a constant, so each call folds to one access.

// A device address. Two words, since 64-bit integers are optional.
#define Pointer uvec2

layout(buffer_reference, buffer_reference_align = 1) buffer Bytes { SHARING uint8_t v[]; };
layout(buffer_reference, buffer_reference_align = 2) buffer Shorts { SHARING uint16_t v[]; };
layout(buffer_reference, buffer_reference_align = 4) buffer Words { SHARING uint v[]; };
layout(buffer_reference, buffer_reference_align = 8) buffer Words2 { SHARING uvec2 v[]; };
layout(buffer_reference, buffer_reference_align = 16) buffer Words4 { SHARING uvec4 v[]; };

// Only for guarding loads whose address differs between threads. Lavapipe loads from a shared address even in a branch
// that no thread takes, so there an operand's absence must be a specialisation constant.
bool is_null(Pointer pointer) { return (pointer.x | pointer.y) == 0; }

Pointer advanced(Pointer pointer, uint bytes) {
  uint carry;
  const uint low = uaddCarry(pointer.x, bytes, carry);
  return Pointer(low, pointer.y + carry);
}

#include "half.glsl"

uint bf16_bits(float x) {
  const uint bits = floatBitsToUint(x);
  return is_nan(x) ? 0x7FC0u : (bits + 0x7FFFu + ((bits >> 16) & 1u)) >> 16;
}

vec2 unpack_pair(uint word, uint type) {
  return type == TYPE_F16 ? unpackHalf2x16(word) : uintBitsToFloat(uvec2(word << 16, word & 0xFFFF0000u));
}
uint pack_pair(vec2 x, uint type) { return type == TYPE_F16 ? pack_halves(x) : bf16_bits(x.x) | bf16_bits(x.y) << 16; }
vec4 unpack_quad(uvec2 words, uint type) { return vec4(unpack_pair(words.x, type), unpack_pair(words.y, type)); }
uvec2 pack_quad(vec4 x, uint type) { return uvec2(pack_pair(x.xy, type), pack_pair(x.zw, type)); }

int load_int(Pointer from, uint index) { return int(Words(from).v[index]); }
void store_int(Pointer to, uint index, int x) { Words(to).v[index] = uint(x); }

float load1(Pointer from, uint type, uint index) {
  if (type == TYPE_F32) return uintBitsToFloat(Words(from).v[index]);
  return unpack_pair(uint(Shorts(from).v[index]), type).x;
}

void store1(Pointer to, uint type, uint index, float x) {
  if (type == TYPE_F32) {
    Words(to).v[index] = floatBitsToUint(x);
  } else {
    if (type == TYPE_F16) watch(abs(x));
    Shorts(to).v[index] = uint16_t(pack_pair(vec2(x, 0), type));
  }
}

// From here on, the pointer and the index are multiples of the width.

vec4 load4(Pointer from, uint type, uint index) {
  if (type == TYPE_F32) return uintBitsToFloat(Words4(from).v[index / 4]);
  return unpack_quad(Words2(from).v[index / 4], type);
}

void store4(Pointer to, uint type, uint index, vec4 x) {
  if (type == TYPE_F32) {
    Words4(to).v[index / 4] = floatBitsToUint(x);
  } else {
    if (type == TYPE_F16) watch(largest_magnitude(x));
    Words2(to).v[index / 4] = pack_quad(x, type);
  }
}

// The first `count` of four elements, the others being 0: one access when all are there and `aligned`.
vec4 load_up_to4(Pointer from, uint type, uint index, int count, bool aligned) {
  if (aligned && count >= 4) return load4(from, type, index);
  vec4 x = vec4(0);
  UNROLL for (int i = 0; i < 4; ++i) {
    if (i < count) x[i] = load1(from, type, index + i);
  }
  return x;
}

void store_up_to4(Pointer to, uint type, uint index, int count, bool aligned, vec4 x) {
  if (aligned && count >= 4) {
    store4(to, type, index, x);
    return;
  }
  UNROLL for (int i = 0; i < 4; ++i) {
    if (i < count) store1(to, type, index + i, x[i]);
  }
}

// Eight floats, and eight elements as stored. Keeping them packed until use lets more loads be in flight.
#define vec8 mat2x4
struct Packed8 {
  uvec4 low, high;
};
const Packed8 PACKED_ZEROS = Packed8(uvec4(0), uvec4(0));

Packed8 load_packed8(Pointer from, uint type, uint index) {
  if (type == TYPE_F32) return Packed8(Words4(from).v[index / 4], Words4(from).v[index / 4 + 1]);
  if (type == TYPE_I8) return Packed8(uvec4(Words2(from).v[index / 8], 0, 0), uvec4(0));
  return Packed8(Words4(from).v[index / 8], uvec4(0));
}

vec4 unpack_signed_bytes(uint word) { return vec4((ivec4(word) << ivec4(24, 16, 8, 0)) >> 24); }

vec8 unpack8(Packed8 x, uint type) {
  if (type == TYPE_F32) return vec8(uintBitsToFloat(x.low), uintBitsToFloat(x.high));
  if (type == TYPE_I8) return vec8(unpack_signed_bytes(x.low.x), unpack_signed_bytes(x.low.y));
  return vec8(unpack_quad(x.low.xy, type), unpack_quad(x.low.zw, type));
}

vec8 load8(Pointer from, uint type, uint index) { return unpack8(load_packed8(from, type, index), type); }

void store8(Pointer to, uint type, uint index, vec8 x) {
  if (type == TYPE_F32) {
    store4(to, type, index, x[0]);
    store4(to, type, index + 4, x[1]);
  } else {
    if (type == TYPE_F16) watch(max(largest_magnitude(x[0]), largest_magnitude(x[1])));
    Words4(to).v[index / 8] = uvec4(pack_quad(x[0], type), pack_quad(x[1], type));
  }
}

float dot4(vec4 a, vec4 b, float sum) { return fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, fma(a.x, b.x, sum)))); }
float dot8(vec8 a, vec8 b) { return dot4(a[1], b[1], dot(a[0], b[0])); }
float sum8(vec8 x) { return dot(x[0] + x[1], vec4(1)); }
#define times8 matrixCompMult
