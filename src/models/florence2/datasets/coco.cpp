#include <fmt/core.h>

#include "core/platform/folder.h"
#include "core/platform/path.h"
#include "core/text.h"
#include "core/utf8.h"
#include "formats/json.h"
#include "models/florence2/datasets/dataset.h"
#include "models/florence2/datasets/own_files.h"
#include "models/florence2/jobs/json_lines.h"

namespace pumice::florence2::datasets {
namespace {

/// pycocotools opens a file in the system's code page, where only ASCII is safe.
std::string ascii_string(const std::string& text) { return formats::Json(valid_utf8(text)).dump(-1, ' ', true); }

/// A list with one item a line.
class CocoList {
 public:
  /// Gives `members` the next id.
  void add(const std::string& members) {
    ++last_id_;
    text_ += fmt::format(R"({}  {{"id": {}, {}}})", last_id_ > 1 ? ",\n" : "\n", last_id_, members);
  }
  std::size_t last_id() const { return last_id_; }
  const std::string& text() const { return text_; }

 private:
  std::size_t last_id_ = 0;
  std::string text_;
};

std::string coco_image(const Sample& sample) {
  const std::string bytes = jobs::path_bytes(sample.name);
  return fmt::format(R"("file_name": {}{}, "width": {}, "height": {})", ascii_string(sample.name),
                     bytes.empty() ? "" : R"(, "file_name_hex": )" + ascii_string(bytes), sample.size.width,
                     sample.size.height);
}

std::string coco_annotation(const Instance& instance, std::size_t image_id, bool with_outline) {
  const auto ring_text = [](const Ring& ring) {
    return "[" + join(ring, [](Point point) { return fmt::format("{}, {}", point.x, point.y); }) + "]";
  };
  double area = 0;
  for (const Ring& ring : instance.rings) area += area_of(ring);
  const auto [x1, y1, x2, y2] = instance.bounds;
  return fmt::format(R"("image_id": {}, "category_id": {}, "bbox": [{}, {}, {}, {}], "area": {}, )"
                     R"("segmentation": [{}], "iscrowd": 0, "score": {})",
                     image_id, instance.class_index + 1, x1, y1, x2 - x1, y2 - y1, static_cast<float>(area),
                     with_outline ? join(instance.rings, ring_text) : "", instance.score);
}

}  // namespace

void write_coco(const Dataset& dataset, const std::string& path) {
  using platform::to_path;
  using platform::to_text;
  CocoList categories, images, annotations;
  for (const std::string& name : dataset.classes) {
    categories.add(fmt::format(R"("name": {}, "supercategory": "")", ascii_string(name)));
  }
  for (const Sample& sample : dataset.samples) {
    images.add(coco_image(sample));
    for (const Instance& instance : sample.instances) {
      annotations.add(coco_annotation(instance, images.last_id(), dataset.has_polygons));
    }
  }
  const auto folder = to_path(path).parent_path();
  const auto image_folder = to_path(platform::real_path(dataset.image_folder))
                                .lexically_proximate(to_path(platform::real_path(to_text(folder))));
  const std::string name = to_text(to_path(path).filename());
  std::vector<OwnFile> files;
  files.push_back(text_file(
      name, fmt::format("{{\"info\": {{\"description\": \"Labelled by Florence-2\", \"image_folder\": {}}},\n"
                        " \"licenses\": [],\n \"categories\": [{}],\n \"images\": [{}],\n \"annotations\": [{}]}}\n",
                        ascii_string(to_text(image_folder)), categories.text(), images.text(), annotations.text())));
  update_files(coco_record(path), files);
}

}  // namespace pumice::florence2::datasets
