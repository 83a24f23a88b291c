#include <webp/decode.h>
#include <webp/demux.h>

#include <memory>

#include "core/check.h"
#include "io/image/bytes.h"
#include "io/image/codecs.h"
#include "io/image/orientation.h"

namespace pumice::io {
namespace {

std::string_view webp_chunk(const WebPDemuxer* container, const char* name) {
  WebPChunkIterator found{};
  WebPDemuxGetChunk(container, name, 1, &found);
  const std::string_view contents = as_text(found.chunk.bytes, found.chunk.size);
  WebPDemuxReleaseChunkIterator(&found);
  return contents;
}

/// An animation's first frame may cover only a part of the canvas. The demuxer has checked that it lies within.
bool decode_first_webp_frame(const WebPDemuxer* container, Image& canvas) {
  WebPIterator frame{};
  if (WebPDemuxGetFrame(container, 1, &frame) == 0) return false;
  std::uint8_t* const corner = image_row(canvas, frame.y_offset) + 3 * frame.x_offset;
  const std::size_t room = image_row(canvas, canvas.height()) - corner;
  const bool decoded =
      WebPDecodeRGBInto(frame.fragment.bytes, frame.fragment.size, corner, room, 3 * canvas.width()) != nullptr;
  WebPDemuxReleaseIterator(&frame);
  return decoded;
}

}  // namespace

DecodedImage decode_webp(std::string_view file, const ImageOptions& options) {
  const WebPData data{reinterpret_cast<const std::uint8_t*>(file.data()), file.size()};
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> owner(WebPDemux(&data), WebPDemuxDelete);
  const WebPDemuxer* const container = owner.get();
  if (container == nullptr) fail(ErrorKind::invalid_file, "bad WebP image: the file is truncated or damaged");
  Image image = allocate_image(WebPDemuxGetI(container, WEBP_FF_CANVAS_WIDTH),
                               WebPDemuxGetI(container, WEBP_FF_CANVAS_HEIGHT), options);
  if (!decode_first_webp_frame(container, image)) fail(ErrorKind::invalid_file, "bad WebP image: its data is damaged");
  return {image, stated_orientation(webp_chunk(container, "EXIF"), webp_chunk(container, "XMP "))};
}

}  // namespace pumice::io
