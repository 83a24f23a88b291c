#include <pumice/tensor.h>

#include <cmath>
#include <limits>
#include <random>

#include "core/arithmetic.h"
#include "core/half.h"
#include "core/hash.h"
#include "core/range_set.h"
#include "support/errors.h"

namespace pumice {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

/// A 16-bit float: a sign, an exponent, then `fraction_bits`.
struct HalfFormat {
  int fraction_bits;
  float (*widen)(std::uint16_t);
  std::uint16_t (*narrow)(float);

  int infinity_bits() const { return 0x7FFF >> fraction_bits << fraction_bits; }

  /// By IEEE 754's definition. The bits of infinity give the power of two after the largest number.
  double magnitude(int bits) const {
    const int bias = (1 << (14 - fraction_bits)) - 1, exponent = bits >> fraction_bits;
    const int significand = bits % (1 << fraction_bits) + (exponent > 0 ? 1 << fraction_bits : 0);
    return std::ldexp(significand, std::max(exponent, 1) - bias - fraction_bits);
  }
};

constexpr HalfFormat half_formats[] = {{10, f16_to_float, float_to_f16}, {7, bf16_to_float, float_to_bf16}};

TEST(Halves, EveryPatternWidensExactlyAndComesBack) {
  for (const HalfFormat& format : half_formats) {
    for (int bits = 0; bits < 1 << 16; ++bits) {
      const float wide = format.widen(bits);
      const int rest = bits & 0x7FFF;
      ASSERT_EQ(std::signbit(wide), bits != rest) << bits;
      if (rest > format.infinity_bits()) {
        ASSERT_TRUE(std::isnan(wide) && std::isnan(format.widen(format.narrow(wide)))) << bits;
      } else {
        ASSERT_EQ(std::abs(wide), rest == format.infinity_bits() ? infinity : format.magnitude(rest)) << bits;
        ASSERT_EQ(format.narrow(wide), bits);
      }
    }
  }
}

TEST(Halves, EveryMidpointGoesToTheEvenNeighbour) {
  for (const HalfFormat& format : half_formats) {
    for (int bits = 0; bits < format.infinity_bits(); ++bits) {
      const auto middle = static_cast<float>((format.magnitude(bits) + format.magnitude(bits + 1)) / 2);
      ASSERT_EQ(format.narrow(middle), bits + bits % 2);
      ASSERT_EQ(format.narrow(std::nextafter(middle, 0.0F)), bits);
      ASSERT_EQ(format.narrow(std::nextafter(middle, infinity)), bits + 1);
    }
    EXPECT_TRUE(std::isnan(format.widen(format.narrow(std::bit_cast<float>(0x7F800001U)))));
  }
}

TEST(Conversion, FloatsTruncateAndSaturate) {
  const Tensor x({6}, {2.9F, -2.9F, 3e9F, -3e9F, std::nanf(""), infinity});
  EXPECT_EQ(x.to_vector<std::int32_t>(), (std::vector<std::int32_t>{2, -2, INT32_MAX, INT32_MIN, 0, INT32_MAX}));
  EXPECT_EQ(x.to_vector<std::int64_t>(), (Shape{2, -2, 3000000000, -3000000000, 0, INT64_MAX}));
}

TEST(Conversion, IntegersWrapAndAnythingButZeroIsTrue) {
  const Tensor x({4}, Shape{0, 256, -1, (std::int64_t{1} << 32) + 200});
  EXPECT_EQ(x.to_vector<std::int32_t>(), (std::vector<std::int32_t>{0, 256, -1, 200}));
  EXPECT_EQ(x.to(DType::u8).to_vector<std::int64_t>(), (Shape{0, 0, 255, 200}));
  EXPECT_EQ(x.to(DType::i8).to_vector<std::int64_t>(), (Shape{0, 0, -1, -56}));
  EXPECT_EQ(x.to(DType::boolean).to_vector<std::int64_t>(), (Shape{0, 1, 1, 1}));
  EXPECT_EQ(Tensor({2}, {-0.0F, 0.25F}).to(DType::boolean).to_vector<std::int64_t>(), (Shape{0, 1}));
}

TEST(Arithmetic, DivisionsRoundAsNamed) {
  EXPECT_EQ((Shape{ceil_div(0, 4), ceil_div(8, 4), ceil_div(9, 4), round_up(9, 4)}), (Shape{0, 2, 3, 12}));
  EXPECT_EQ((Shape{floor_div(7, 4), floor_div(-1, 4), floor_div(-8, 4)}), (Shape{1, -1, -2}));
}

// The digests are those of xxh3_128_hexdigest, in Python's xxhash.
TEST(Fingerprints, AreXxh3) {
  std::string text;
  EXPECT_EQ(fingerprint(text), "99aa06d3014798d86001c324468d497f");
  for (int i = 0; i < 500; ++i) text += "pumice";
  EXPECT_EQ(fingerprint(text), "2144ba71b71beea865568cabde54df74");
}

TEST(RangeSets, AgreeWithABitmap) {
  std::minstd_rand random;
  for (int round = 0; round < 200; ++round) {
    RangeSet set;
    std::string bitmap(64, '0');
    for (int step = 0; step < 20; ++step) {
      const std::size_t begin = random() % 56, length = random() % 8, first = bitmap.find('1', begin);
      ASSERT_EQ(set.overlap_end(begin, begin + length).value_or(0),
                first < begin + length ? bitmap.find('0', first) : 0);
      set.insert(begin, begin + length);
      bitmap.replace(begin, length, length, '1');
    }
  }
}

TEST(Tensors, StartAsZerosAndShareTheirData) {
  Tensor x(DType::f32, {2, 2});
  const Tensor flat = x.reshaped({4});
  x.mutable_values<float>()[3] = 7;
  EXPECT_EQ(flat.to_vector<float>(), (std::vector<float>{0, 0, 0, 7}));
  EXPECT_EQ(x.to(DType::f32).data(), x.data());
  EXPECT_EQ(Tensor(DType::i64, {}).bytes(), 8);
  EXPECT_EQ(Tensor(DType::f16, {3, 0}).to(DType::i32).bytes(), 0);
}

TEST(Tensors, ErrorsNameTheCause) {
  PUMICE_EXPECT_ERROR(Tensor({2, 2}, {1, 2, 3}), "[2, 2]", "4 values", "got 3");
  PUMICE_EXPECT_ERROR(Tensor(DType::f32, {2, -1}), "[2, -1]", "negative");
  PUMICE_EXPECT_ERROR(Tensor(DType::f32, {1 << 30, 1 << 30, 0}), "too many elements");
  PUMICE_EXPECT_ERROR(Tensor(DType::f32, {2, 3}).reshaped({5}), "[2, 3]", "[5]");
  PUMICE_EXPECT_ERROR(Tensor(DType::f16, {2}).values<float>(), "f16[2]", "f32");

  const float memory[2] = {};
  PUMICE_EXPECT_ERROR(Tensor::wrap({DType::f32, {1}}, nullptr), "null");
  PUMICE_EXPECT_ERROR(Tensor::wrap({DType::f32, {1}}, reinterpret_cast<const char*>(memory) + 1), "aligned");
  PUMICE_EXPECT_ERROR(Tensor::wrap({DType::f32, {2}}, memory).mutable_data(), "read-only");
}

TEST(Tensors, NamesKeepTheirOrderWhenReplaced) {
  NamedTensors tensors{{"b", Tensor()}, {"a", Tensor()}};
  tensors.set("b", Tensor({1}, {5}));
  EXPECT_EQ(tensors.begin()->second.to_vector<float>(), std::vector<float>{5});
  PUMICE_EXPECT_ERROR(tensors.at("c"), "'c'", "there are: b, a");
}

}  // namespace
}  // namespace pumice
