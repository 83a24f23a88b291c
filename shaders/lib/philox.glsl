// Philox4x32-10, as src/core/philox.h has it.

uvec4 philox(uvec4 counter, uvec2 key) {
  UNROLL for (int round = 0; round < 10; ++round) {
    uvec2 high, low;
    umulExtended(uvec2(0xD2511F53u, 0xCD9E8D57u), counter.xz, high, low);
    counter = uvec4(high.y ^ counter.y ^ key.x, low.y, high.x ^ counter.w ^ key.y, low.x);
    key += uvec2(0x9E3779B9u, 0xBB67AE85u);
  }
  return counter;
}
