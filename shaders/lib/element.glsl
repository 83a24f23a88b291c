// An element of any dtype: an f32's bits in x, or a 64-bit integer.

#include "float_ops.glsl"
#include "integer_ops.glsl"

#define Element uvec2

bool is_float(uint type) { return type == TYPE_F32 || type == TYPE_F16 || type == TYPE_BF16; }
Element from_float(float x) { return Element(floatBitsToUint(x), 0); }
float as_float(Element a) { return uintBitsToFloat(a.x); }

Element load_element(Pointer from, uint type, uint index) {
  if (is_float(type)) return from_float(load1(from, type, index));
  if (type == TYPE_I64) return Words2(from).v[index];
  return wrapped(Element(type == TYPE_I32 ? Words(from).v[index] : uint(Bytes(from).v[index]), 0), type);
}

void store_element(Pointer to, uint type, uint index, Element a) {
  if (is_float(type)) {
    store1(to, type, index, as_float(a));
  } else if (type == TYPE_I64) {
    Words2(to).v[index] = a;
  } else if (type == TYPE_I32) {
    Words(to).v[index] = a.x;
  } else {
    Bytes(to).v[index] = uint8_t(a.x);
  }
}

Element converted(Element a, uint from, uint to) {
  if (is_float(to)) {
    const float x = is_float(from) ? as_float(a) : integer_to_float(a, from);
    return to == TYPE_BF16 ? Element(bf16_bits(x) << 16, 0) : from_float(to == TYPE_F16 ? rounded_to_f16(x) : x);
  }
  if (is_float(from)) a = to == TYPE_BOOLEAN ? Element(a.x << 1, 0) : float_to_integer(as_float(a), to);
  return wrapped(a, to);
}

bool is_equal(Element a, Element b, uint type) {
  return is_float(type) ? as_float(a) == as_float(b) && !is_nan(as_float(a)) && !is_nan(as_float(b)) : a == b;
}

bool is_less(Element a, Element b, uint type) { return is_float(type) ? as_float(a) < as_float(b) : integer_less(a, b); }

// An op whose operands and result all have `type`.
Element arithmetic(uint op, Element a, Element b, uint type, float alpha) {
  if (is_float(type)) return from_float(float_op(op, as_float(a), as_float(b), alpha));
  return wrapped(integer_op(op, a, b, type), type);
}
