// The transforms of Winograd's F(2x2, 3x3), with vectors along the channels. See ../conv_winograd.cpp.

/// B' d B, where B' = [1 0 -1 0; 0 1 1 0; 0 -1 1 0; 0 1 0 -1].
void winograd_input(const std::array<const float*, 16>& cells, Index channels, float* out, Index plane) {
  for_each_vector(channels, [&](Index c, auto count) PUMICE_LAMBDA {
    Vec rows[4][4];
    HWY_UNROLL(4)
    for (int x = 0; x < 4; ++x) {
      const Vec second = load(cells[4 + x] + c, count), third = load(cells[8 + x] + c, count);
      rows[0][x] = hn::Sub(load(cells[x] + c, count), third);
      rows[1][x] = hn::Add(second, third);
      rows[2][x] = hn::Sub(third, second);
      rows[3][x] = hn::Sub(second, load(cells[12 + x] + c, count));
    }
    HWY_UNROLL(4)
    for (int y = 0; y < 4; ++y) {
      float* to = out + 4 * y * plane + c;
      store(hn::Sub(rows[y][0], rows[y][2]), to);
      store(hn::Add(rows[y][1], rows[y][2]), to + plane);
      store(hn::Sub(rows[y][2], rows[y][1]), to + 2 * plane);
      store(hn::Sub(rows[y][1], rows[y][3]), to + 3 * plane);
    }
  });
}

/// A' m A, where A' = [1 1 1 0; 0 1 -1 -1].
void winograd_output(const float* sums, Index plane, Index channels, float* out, Index pitch) {
  for (Index c = 0; c < channels; c += lanes) {
    Vec rows[2][4];
    HWY_UNROLL(4)
    for (int x = 0; x < 4; ++x) {
      const float* from = sums + x * plane + c;
      const Vec second = load(from + 4 * plane), third = load(from + 8 * plane);
      rows[0][x] = hn::Add(load(from), hn::Add(second, third));
      rows[1][x] = hn::Sub(hn::Sub(second, third), load(from + 12 * plane));
    }
    HWY_UNROLL(2)
    for (int y = 0; y < 2; ++y) {
      store(hn::Add(rows[y][0], hn::Add(rows[y][1], rows[y][2])), out + 2 * y * pitch + c);
      store(hn::Sub(hn::Sub(rows[y][1], rows[y][2]), rows[y][3]), out + (2 * y + 1) * pitch + c);
    }
  }
}
