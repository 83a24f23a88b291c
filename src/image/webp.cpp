#include <webp/decode.h>
#include <webp/demux.h>

#include <memory>

#include "core/check.h"
#include "core/memory.h"
#include "image/bytes.h"
#include "image/codecs.h"
#include "image/orientation.h"

namespace pumice::image {
namespace {

std::string_view webp_chunk(const WebPDemuxer* container, const char* name) {
  WebPChunkIterator found{};
  WebPDemuxGetChunk(container, name, 1, &found);
  const std::string_view contents = as_text(found.chunk.bytes, found.chunk.size);
  WebPDemuxReleaseChunkIterator(&found);
  return contents;
}

bool decode_opaque_webp_frame(const WebPIterator& frame, Image& canvas) {
  std::uint8_t* const corner = image_row(canvas, frame.y_offset) + 3 * frame.x_offset;
  const std::size_t room = image_row(canvas, canvas.height()) - corner;
  return WebPDecodeRGBInto(frame.fragment.bytes, frame.fragment.size, corner, room, 3 * canvas.width()) != nullptr;
}

bool decode_webp_frame_with_alpha(const WebPIterator& frame, DecodedImage& canvas) {
  const std::size_t row_bytes = std::size_t{4} * frame.width, bytes = row_bytes * frame.height;
  const auto rgba = std::reinterpret_pointer_cast<std::uint8_t>(allocate_host(bytes));
  if (WebPDecodeRGBAInto(frame.fragment.bytes, frame.fragment.size, rgba.get(), bytes, 4 * frame.width) == nullptr) {
    return false;
  }
  allocate_alpha(canvas);
  for (int y = 0; y < frame.height; ++y) {
    store_rgba(canvas, frame.x_offset, frame.y_offset + y, rgba.get() + y * row_bytes, frame.width);
  }
  return true;
}

/// An animation's first frame may cover only a part of the canvas. The demuxer has checked that it lies within.
bool decode_first_webp_frame(const WebPDemuxer* container, DecodedImage& canvas) {
  WebPIterator frame{};
  if (WebPDemuxGetFrame(container, 1, &frame) == 0) return false;
  const std::unique_ptr<WebPIterator, decltype(&WebPDemuxReleaseIterator)> owner(&frame, WebPDemuxReleaseIterator);
  const bool has_alpha = frame.has_alpha != 0 || (WebPDemuxGetI(container, WEBP_FF_FORMAT_FLAGS) & ALPHA_FLAG) != 0;
  return has_alpha ? decode_webp_frame_with_alpha(frame, canvas) : decode_opaque_webp_frame(frame, canvas.image);
}

}  // namespace

DecodedImage decode_webp(std::string_view file, const ImageOptions& options) {
  const WebPData data{reinterpret_cast<const std::uint8_t*>(file.data()), file.size()};
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> owner(WebPDemux(&data), WebPDemuxDelete);
  const WebPDemuxer* const container = owner.get();
  if (container == nullptr) fail(ErrorKind::invalid_file, "bad WebP image: the file is truncated or damaged");
  DecodedImage decoded{allocate_image(WebPDemuxGetI(container, WEBP_FF_CANVAS_WIDTH),
                                      WebPDemuxGetI(container, WEBP_FF_CANVAS_HEIGHT), options),
                       stated_orientation(webp_chunk(container, "EXIF"), webp_chunk(container, "XMP "))};
  if (!decode_first_webp_frame(container, decoded))
    fail(ErrorKind::invalid_file, "bad WebP image: its data is damaged");
  return decoded;
}

}  // namespace pumice::image
