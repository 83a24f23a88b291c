#include "backends/vulkan/visible_gpu.h"

#include <vector>

#include <gtest/gtest.h>
#include <pumice/error.h>

namespace pumice::vulkan {
namespace {

constexpr Uuid mixed_uuid = {0x21, 0x32, 0xa3, 0xb4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 0xff};

Uuid uuid_of_bytes(std::uint8_t byte) {
  Uuid uuid;
  uuid.fill(byte);
  return uuid;
}

/// The index, "hidden", or the error.
std::string visible_among(const std::vector<Uuid>& gpus, const std::string& setting,
                          const std::string& library = "no-such-library") {
  try {
    const std::optional<std::size_t> index = visible_gpu(setting, gpus, library);
    return index ? std::to_string(*index) : "hidden";
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(VisibleGpu, AUuidNeedsNoCuda) {
  const std::vector gpus = {uuid_of_bytes(0x22), mixed_uuid, mixed_uuid};
  EXPECT_EQ(visible_among(gpus, "GPU-2132a3b4-0506-0708-090a-0b0c0d0e0fff"), "1");
  EXPECT_EQ(visible_among(gpus, "GPU-2132A3"), "1");
  EXPECT_EQ(visible_among(gpus, "GPU-22,GPU-21"), "0");
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "fits several", visible_among(gpus, "GPU-2"));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "GPU-33, which is none", visible_among(gpus, "GPU-33"));
}

TEST(VisibleGpu, ANumberMeansWhatCudaSays) {
  EXPECT_EQ(visible_among({mixed_uuid, uuid_of_bytes(1), uuid_of_bytes(0x22)}, "0", FAKE_CUDA), "2");
  EXPECT_EQ(visible_among({uuid_of_bytes(0x22), mixed_uuid}, "1,0", FAKE_CUDA), "0");
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "is none", visible_among({mixed_uuid}, "3", FAKE_CUDA));
}

TEST(VisibleGpu, ANumberIsNeverGuessed) {
  EXPECT_EQ(visible_among({mixed_uuid}, "0"), "0");
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "CUDA cannot say", visible_among({mixed_uuid}, "1"));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "CUDA cannot say", visible_among({mixed_uuid, uuid_of_bytes(1)}, "0"));
}

TEST(VisibleGpu, AllCanBeHidden) {
  for (const char* setting : {"", "-1", "NoDevFiles"}) EXPECT_EQ(visible_among({mixed_uuid}, setting), "hidden");
}

}  // namespace
}  // namespace pumice::vulkan
