#include "models/florence2/jobs/view.h"

#include <algorithm>
#include <span>
#include <unordered_map>

#include "core/check.h"
#include "core/platform/folder.h"

namespace pumice::florence2::jobs {
namespace {

Decoded decode_file(const std::string& path, ImageOptions options) {
  Decoded decoded;
  // Before the pixels: if the file is replaced in between, the next run does it again.
  FileIdentifier identifier(path);
  options.notice = &decoded.notice;
  decoded.image = load_image(path, options);
  decoded.file = identifier.id();
  return decoded;
}

Crop clipped_to(const Image& image, const Crop& crop) {
  const Crop inside = {std::max(crop[0], 0), std::max(crop[1], 0), std::min(crop[2], image.width()),
                       std::min(crop[3], image.height())};
  PUMICE_CHECK(inside[0] < inside[2] && inside[1] < inside[3], "the crop has no pixel of the image, which is {}x{}",
               image.width(), image.height());
  return inside;
}

Image part_of(const Image& image, const Crop& crop) {
  const std::ptrdiff_t row_bytes = std::ptrdiff_t{3} * image.width();
  return Image::from_pixels(image.pixels().data() + crop[1] * row_bytes + std::ptrdiff_t{3} * crop[0],
                            crop[2] - crop[0], crop[3] - crop[1], PixelFormat::rgb, row_bytes);
}

Box moved_by(const Box& box, float x, float y) { return {box.x1 + x, box.y1 + y, box.x2 + x, box.y2 + y}; }

}  // namespace

void View::load(Item& item, const Model& model, const ImageOptions& options) {
  const Loaded& loaded = once_.get([&]() -> Loaded {
    const auto source = std::move(source_);
    const auto& [image, file, notice] = source->get([&] { return decode_file(item.path, options); });
    const bool is_file = platform::is_file(item.path);
    if (!item.picture.empty() && !is_file) item.original = image;
    const Crop crop = crop_ ? clipped_to(image, *crop_) : Crop{};
    return {.prepared = model.prepare(crop_ ? part_of(image, crop) : image),
            .whole = {image.width(), image.height()},
            .left = static_cast<float>(crop[0]),
            .top = static_cast<float>(crop[1]),
            .file = file,
            .modified = is_file ? platform::modification_time(item.path) : 0,
            .notice = notice};
  });
  loaded_ = &loaded;
  item.size = loaded.whole;
  item.file = loaded.file;
  item.notice = loaded.notice;
}

Request View::within(Request request) const {
  const Loaded& loaded = *loaded_;
  if (request.region) request.region = moved_by(*request.region, -loaded.left, -loaded.top);
  return request;
}

Result View::in_whole_image(Result result) const {
  const Loaded& loaded = *loaded_;
  const auto shift = [&](std::span<float> points) {
    for (std::size_t i = 0; i < points.size(); ++i) points[i] += i % 2 == 0 ? loaded.left : loaded.top;
  };
  for (LabelledBox& shape : result.boxes) shape.box = moved_by(shape.box, loaded.left, loaded.top);
  for (LabelledQuad& shape : result.quads) shift(shape.corners);
  for (LabelledPolygon& shape : result.polygons) {
    for (std::vector<float>& ring : shape.rings) shift(ring);
  }
  return result;
}

bool View::is_current(const std::string& path) const {
  const Loaded* const loaded = loaded_;
  return loaded != nullptr && platform::is_file(path) && platform::modification_time(path) == loaded->modified &&
         FileIdentifier(path).id().contents == loaded->file.contents;
}

void ViewCache::share_views(std::vector<Item>& items) {
  std::unordered_map<std::string, std::size_t> first_lines;
  for (const Item& item : items) first_lines.try_emplace(item.path, item.line);
  const auto place_of = [&](const Item& item) {
    return std::pair(first_lines.at(item.path), item.question ? item.question->crop : std::nullopt);
  };
  std::stable_sort(items.begin(), items.end(), [&](const Item& a, const Item& b) { return place_of(a) < place_of(b); });
  std::shared_ptr<Once<Decoded>> source;
  const Item* last = nullptr;
  for (Item& item : items) {
    if (item.failed()) continue;
    if (last == nullptr || last->path != item.path) source = std::make_shared<Once<Decoded>>();
    item.view = last != nullptr && place_of(*last) == place_of(item) ? last->view : view_of(item, source);
    last = &item;
  }
}

std::shared_ptr<View> ViewCache::view_of(const Item& item, const std::shared_ptr<Once<Decoded>>& source) {
  constexpr std::size_t most_views = 16;
  Entry entry{item.path, item.question->crop, nullptr};
  const auto known =
      std::ranges::find_if(latest_, [&](const Entry& old) { return old.path == entry.path && old.crop == entry.crop; });
  if (known != latest_.end()) {
    if (known->view->is_current(item.path)) entry.view = known->view;
    latest_.erase(known);
  }
  if (!entry.view) entry.view = std::make_shared<View>(entry.crop, source);
  if (latest_.size() == most_views) latest_.pop_front();
  return latest_.emplace_back(std::move(entry)).view;
}

}  // namespace pumice::florence2::jobs
