#version 460
#extension GL_GOOGLE_include_directive : require

// A long convolution that never leaves the workgroup; src/plan/kernels/fft_conv.h has the method. A thread holds 16
// points whose indices differ in four adjacent bits, and makes those four levels of splits in registers. Then the
// threads of a signal exchange points through shared memory, for the next four bits.

#include "lib/common.glsl"

layout(constant_id = 2) const uint IN_TYPE = 0;
layout(constant_id = 3) const uint OUT_TYPE = 0;
layout(constant_id = 4) const uint LEVELS = 10;         // log2 M
layout(constant_id = 5) const bool IS_FILTER = false;   // Stops at the spectrum, and stores that.
layout(constant_id = 6) const bool FITS_HALF = false;   // A row has at most M samples, so no imaginary parts.

layout(push_constant) uniform Params {
  Pointer x;
  Pointer result;
  Pointer spectra;  // [channels, 16, TEAM] points
  Pointer twiddles;
  Pointer overflow;
  uint rows, channels, samples, x_stride, result_stride, lookahead;
} p;

const uint POINTS = 1u << LEVELS;
const uint TEAM = POINTS / 16;
const uint PASSES = (LEVELS + 3) / 4;

shared vec2 exchanged[THREADS * 17];

vec2 z[16];
uint row, member;

vec2 times(vec2 a, vec2 b) { return vec2(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
vec2 load_point(Pointer from, uint index) { return uintBitsToFloat(Words2(from).v[index]); }

// The lowest of the four bits. The last pass may take in bits that are split already.
uint lowest_bit(uint pass) { return uint(max(int(LEVELS - 4 * pass) - 4, 0)); }
// The index of z[0] among the points that `thread` counts from.
uint first_point(uint thread, uint low) { return (thread >> low << (low + 4)) | (thread & ((1u << low) - 1)); }
// A gap after every 16 points keeps neighbouring threads in different banks.
uint padded(uint point) { return point + (point >> 4); }

// A thread writes only places that it was the last to read, so one barrier is enough.
void exchange(uint from_pass, uint to_pass) {
  const uint from = lowest_bit(from_pass), to = lowest_bit(to_pass);
  const uint written = padded(first_point(thread_index(), from)), read = padded(first_point(thread_index(), to));
  UNROLL for (uint i = 0; i < 16; ++i) exchanged[written + padded(i << from)] = z[i];
  barrier();
  UNROLL for (uint i = 0; i < 16; ++i) z[i] = exchanged[read + padded(i << to)];
}

// The splits on one of a pass's four bits, or their inverses times 2.
void butterflies(uint pass, uint bit, bool inverse) {
  const uint low = lowest_bit(pass);
  if (low + bit >= LEVELS - 4 * pass) return;
  const uint first_split = ((TEAM + member) >> low) << (3 - bit);
  UNROLL for (uint pair = 0; pair < 8; ++pair) {
    const uint block = pair >> bit, a = pair + (block << bit), b = a + (1u << bit);
    const vec2 even = load_point(p.twiddles, first_split + (block & ~1u));
    const vec2 t = block % 2 == 0 ? even : vec2(-even.y, even.x);  // The next split's is i times as much.
    if (inverse) {
      const vec2 difference = z[a] - z[b];
      z[a] += z[b];
      z[b] = times(difference, vec2(t.x, -t.y));
    } else {
      const vec2 sum = fma(t.xx, z[b], fma(vec2(-t.y, t.y), z[b].yx, z[a]));
      z[b] = fma(vec2(2), z[a], -sum);
      z[a] = sum;
    }
  }
}

float sample_at(uint place) {
  const uint turned = IS_FILTER ? place + p.lookahead : place, index = turned % (2 * POINTS);
  const float x = load1(p.x, IN_TYPE, min(row, p.rows - 1) * p.x_stride + min(index, p.samples - 1));
  return index >= p.samples ? 0 : IS_FILTER && turned != index ? -x : x;
}

void store_sample(uint place, float y) {
  if (place < p.samples) store1(p.result, OUT_TYPE, row * p.result_stride + place, y);
}

void main() {
  overflow_flag = p.overflow;
  row = group_index() * (THREADS / TEAM) + thread_index() / TEAM;
  member = thread_index() % TEAM;
  UNROLL for (uint i = 0; i < 16; ++i) {
    z[i] = vec2(sample_at(i * TEAM + member), FITS_HALF ? 0 : sample_at(POINTS + i * TEAM + member));
  }
  UNROLL for (uint pass = 0; pass < PASSES; ++pass) {
    if (pass > 0) exchange(pass - 1, pass);
    UNROLL for (uint level = 0; level < 4; ++level) butterflies(pass, 3 - level, false);
  }

  const uint spectrum = row % p.channels * POINTS + member;
  if (IS_FILTER) {
    if (row >= p.rows) return;
    UNROLL for (uint i = 0; i < 16; ++i) Words2(p.spectra).v[spectrum + i * TEAM] = floatBitsToUint(z[i] / POINTS);
    return;
  }
  UNROLL for (uint i = 0; i < 16; ++i) z[i] = times(z[i], load_point(p.spectra, spectrum + i * TEAM));

  UNROLL for (uint done = 0; done < PASSES; ++done) {
    if (done > 0) exchange(PASSES - done, PASSES - 1 - done);
    UNROLL for (uint bit = 0; bit < 4; ++bit) butterflies(PASSES - 1 - done, bit, true);
  }
  if (row >= p.rows) return;
  UNROLL for (uint i = 0; i < 16; ++i) {
    store_sample(i * TEAM + member, z[i].x);
    if (!FITS_HALF) store_sample(POINTS + i * TEAM + member, z[i].y);
  }
}
