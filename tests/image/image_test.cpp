#include <pumice/error.h>
#include <pumice/image.h>

#include <zlib.h>

#include <array>
#include <random>
#include <vector>

#include "support/errors.h"
#include "support/scratch.h"

namespace pumice::test {
namespace {

const std::string image_fixtures = "tests/data/image/images/";
const std::string misleading_images = "tests/data/image/misleading/";

/// " WIDTH HEIGHT CRC", as tools/image/image_fixtures.py writes it.
std::string summary(const Image& image) {
  return " " + std::to_string(image.width()) + " " + std::to_string(image.height()) + " " +
         std::to_string(crc32(0, image.pixels().data(), image.pixels().size()));
}

Image noise(int width, int height) {
  Image image(width, height);
  std::uint32_t index = 0;
  for (std::uint8_t& byte : image.mutable_pixels()) {
    byte = index * index * 2654435761U >> 24;
    ++index;
  }
  return image;
}

Image decode_text(const std::string& bytes, const ImageOptions& options = {}) {
  return decode_image(bytes.data(), bytes.size(), options);
}

void expect_pillows_pixels(const std::string& listing, const ImageOptions& options) {
  std::ifstream expected("tests/data/image/" + listing);
  int files = 0;
  for (std::string name, pillows; expected >> name && std::getline(expected, pillows); ++files) {
    EXPECT_EQ(summary(load_image(image_fixtures + name, options)), pillows) << name;
  }
  EXPECT_EQ(files, std::distance(std::filesystem::directory_iterator(image_fixtures), {}));
}

std::string notice_of(const std::string& path, ImageOptions options = {}) {
  std::string notice = "stale";
  options.notice = &notice;
  load_image(path, options);
  return notice;
}

TEST(Images, DecodeToPillowsPixels) { expect_pillows_pixels("decoded.txt", {}); }

TEST(Images, FlattenToPillowsPixels) { expect_pillows_pixels("flattened.txt", {.background = {{10, 120, 250}}}); }

TEST(Images, WhoseInkIsLostWithTheirAlphaGiveANotice) {
  for (const std::string name : {"ink.png", "ink.webp", "ink.tif", "ink.bmp", "ink_16.png", "ink_palette.png",
                                 "ink_faint.png", "ink_white.png", "ink_with_logo.png"}) {
    EXPECT_NE(notice_of(misleading_images + name).find("transparent page"), std::string::npos) << name;
    EXPECT_EQ(notice_of(misleading_images + name, {.background = {{0, 200, 0}}}), "") << name;
  }
  const std::string on_white = notice_of(misleading_images + "ink_white.png", {.background = {{255, 255, 255}}});
  EXPECT_NE(on_white.find("the background's colour"), std::string::npos) << on_white;
}

TEST(Images, WhoseSamplesMissTheRangeGiveANotice) {
  for (const auto& [name, cause, look] :
       std::vector<std::array<std::string, 3>>{{"12_bits.png", "16-bit", "nearly black"},
                                               {"14_bits.tif", "16-bit", "nearly black"},
                                               {"12_bits_offset.png", "16-bit", "nearly blank"},
                                               {"unit_float.tif", "float", "nearly black"},
                                               {"wide_float.tif", "float", "clipped"}}) {
    const std::string notice = notice_of(misleading_images + name);
    EXPECT_TRUE(notice.find(cause) != std::string::npos && notice.find(look) != std::string::npos) << name << notice;
  }
}

TEST(Images, ThatKeepTheirPictureGiveNoNotice) {
  for (const auto& entry : std::filesystem::directory_iterator(image_fixtures)) {
    EXPECT_EQ(notice_of(entry.path().string()), "") << entry.path();
  }
  for (const char* name : {"cut_out.png", "black.png"}) EXPECT_EQ(notice_of(misleading_images + name), "") << name;
}

TEST(Images, ThatAreACamerasRawFileAreRefused) {
  for (const char* name : {"adobe.dng", "nikon.nef", "canon.cr2"}) {
    PUMICE_EXPECT_ERROR(decode_text(contents_of(misleading_images + name)), "raw file") << name;
  }
}

TEST(Images, ResizeToPillowsPixels) {
  std::ifstream expected("tests/data/image/resized.txt");
  int cases = 0;
  for (std::string line; std::getline(expected, line); ++cases) {
    int from_width = 0, from_height = 0, width = 0, height = 0;
    std::istringstream(line) >> from_width >> from_height >> width >> height;
    EXPECT_TRUE(line.ends_with(summary(resize(noise(from_width, from_height), width, height)))) << line;
  }
  EXPECT_EQ(cases, 12);
  PUMICE_EXPECT_ERROR(resize(noise(2, 2), 0, 5), "resize", "0x5");
  PUMICE_EXPECT_ERROR(resize(Image(), 5, 5), "empty");
}

TEST(Images, AreKnownByContentUnderAnyName) {
  const Scratch scratch;
  const std::string path = scratch.write("写真 \xFF\n.JPG", contents_of(image_fixtures + "rgb.png"));
  EXPECT_EQ(summary(load_image(path)), summary(load_image(image_fixtures + "rgb.bmp")));
  PUMICE_EXPECT_ERROR(load_image(scratch.write("notes.jpg", "Some text")), "notes.jpg", "not an image");
  PUMICE_EXPECT_ERROR(load_image(scratch.write("empty.png", "")), "empty.png", "it is empty");
  PUMICE_EXPECT_ERROR(load_image(scratch.write("a.gif", "GIF89a")), "GIF", "convert");
  PUMICE_EXPECT_ERROR(load_image(scratch.path("absent.png")), "absent.png", "No such file");
  PUMICE_EXPECT_ERROR(load_image(scratch.folder()), "is a folder");
}

TEST(Images, OrientationCanBeIgnored) {
  EXPECT_EQ(summary(load_image(image_fixtures + "turned_6.jpg", {.apply_orientation = false})),
            summary(load_image(image_fixtures + "baseline.jpg")));
}

TEST(Images, PastThePixelLimitAreRefused) {
  for (const char* name : {"baseline.jpg", "rgb.png", "lossy.webp", "rgb.bmp", "rgb.tif"}) {
    EXPECT_EQ(load_image(image_fixtures + name, {.max_pixels = 22 * 19}).width(), 22);
    PUMICE_EXPECT_ERROR(load_image(image_fixtures + name, {.max_pixels = 22 * 19 - 1}), name, "22x19", "limit of 417");
  }
  std::string huge = contents_of(image_fixtures + "baseline.jpg");
  huge.replace(huge.find("\xFF\xC0") + 5, 4, "\xEA\x60\xEA\x60");
  PUMICE_EXPECT_ERROR(decode_text(huge), "60000x60000", "200 megapixels");
}

TEST(Images, ThatAreTruncatedAreRefused) {
  for (const char* name : {"baseline.jpg", "progressive.jpg", "restarts.jpg", "rgb.png", "lossy.webp", "rgb.bmp",
                           "runs_8.bmp", "rgb.tif", "tiled.tif"}) {
    const std::string whole = contents_of(image_fixtures + name);
    for (std::size_t bytes = 20; bytes + 30 < whole.size(); bytes += 7) {
      PUMICE_EXPECT_ERROR(decode_text(whole.substr(0, bytes)), "truncated") << name << " at " << bytes;
    }
  }
}

TEST(Images, ThatLackOnlyTheirEndMarkerAreRead) {
  for (const auto& [name, marker_bytes] : {std::pair{"baseline.jpg", 2}, std::pair{"rgb.png", 12}}) {
    const std::string whole = contents_of(image_fixtures + name);
    EXPECT_EQ(summary(decode_text(whole.substr(0, whole.size() - marker_bytes))), summary(decode_text(whole))) << name;
  }
}

TEST(Images, ThatAreDamagedGiveAnImageOrAnErrorAndPrintNothing) {
  std::mt19937 random(1);
  testing::internal::CaptureStderr();
  for (const auto& entry : std::filesystem::directory_iterator(image_fixtures)) {
    const std::string whole = contents_of(entry.path().string());
    for (int round = 0; round < 40; ++round) {
      std::string damaged = whole;
      damaged[random() % (round % 2 == 0 ? whole.size() : std::min<std::size_t>(whole.size(), 160))] ^= 1 << round % 8;
      try {
        std::string notice;
        EXPECT_FALSE(
            decode_text(damaged, {.max_pixels = 100000, .background = {{1, 2, 3}}, .notice = &notice}).empty());
      } catch (const Error& error) {
        EXPECT_NE(error.kind(), ErrorKind::internal) << entry.path() << error.what();
      }
    }
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Images, ComeFromPixelsInMemory) {
  using Bytes = std::vector<std::uint8_t>;
  const Bytes memory = {1, 2, 3, 4, 0, 5, 6, 7, 8};
  const auto column = [&](PixelFormat format, std::ptrdiff_t row_bytes = 5) {
    const Image image = Image::from_pixels(&memory[row_bytes < 0 ? 5 : 0], 1, 2, format, row_bytes);
    return Bytes(image.pixels().begin(), image.pixels().end());
  };
  EXPECT_EQ(column(PixelFormat::rgb, 0), (Bytes{1, 2, 3, 4, 0, 5}));
  EXPECT_EQ(column(PixelFormat::bgr), (Bytes{3, 2, 1, 7, 6, 5}));
  EXPECT_EQ(column(PixelFormat::rgba), (Bytes{1, 2, 3, 5, 6, 7}));
  EXPECT_EQ(column(PixelFormat::bgra, -5), (Bytes{7, 6, 5, 3, 2, 1}));
  EXPECT_EQ(column(PixelFormat::argb), (Bytes{2, 3, 4, 6, 7, 8}));
  EXPECT_EQ(column(PixelFormat::abgr), (Bytes{4, 3, 2, 8, 7, 6}));
  EXPECT_EQ(column(PixelFormat::grey), (Bytes{1, 1, 1, 5, 5, 5}));
  EXPECT_EQ(column(PixelFormat::grey_alpha, 0), (Bytes{1, 1, 1, 3, 3, 3}));
  PUMICE_EXPECT_ERROR(column(PixelFormat::rgba, 3), "rows 3 bytes apart");
  PUMICE_EXPECT_ERROR(Image(-1, 2), "-1x2");
}

TEST(Images, SurviveBeingSavedAsPng) {
  const Scratch scratch;
  for (const Image& image : {noise(301, 200), noise(1, 1), noise(1, 5000)}) {
    save_png(scratch.path("x.png"), image);
    EXPECT_EQ(summary(load_image(scratch.path("x.png"))), summary(image));
  }
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(scratch.folder()), {}), 1);
}

}  // namespace
}  // namespace pumice::test
