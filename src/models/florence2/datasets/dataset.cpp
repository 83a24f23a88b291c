#include "models/florence2/datasets/dataset.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>

#include <pumice/text.h>

#include "core/check.h"
#include "core/platform/file.h"
#include "core/platform/path.h"
#include "core/text.h"
#include "core/utf8.h"
#include "models/florence2/vocabulary.h"

namespace pumice::florence2 {
namespace datasets {
namespace {

using platform::to_path;
using platform::to_text;

/// A name has at most 255 bytes, and a number and an extension may follow.
constexpr std::size_t most_stem_bytes = 230;

Ring clipped_ring(std::span<const float> coordinates, const Sample& sample) {
  Ring ring;
  for (std::size_t i = 0; i + 1 < coordinates.size(); i += 2) {
    const float x = coordinates[i], y = coordinates[i + 1];
    PUMICE_CHECK(std::isfinite(x) && std::isfinite(y), "{}: a shape's coordinate is not finite", sample.path);
    ring.push_back({std::clamp(x, 0.0F, static_cast<float>(sample.size.width)),
                    std::clamp(y, 0.0F, static_cast<float>(sample.size.height))});
  }
  return ring;
}

Box bounds_of(std::span<const Ring> rings) {
  Box bounds = {INFINITY, INFINITY, -INFINITY, -INFINITY};
  for (const Ring& ring : rings) {
    for (const auto [x, y] : ring) {
      bounds = {std::min(bounds.x1, x), std::min(bounds.y1, y), std::max(bounds.x2, x), std::max(bounds.y2, y)};
    }
  }
  return bounds;
}

/// pycocotools takes a ring of two points for a box, and trainers refuse a box with no width.
bool is_flat(const Ring& ring) {
  const Box bounds = bounds_of({&ring, 1});
  return ring.size() < 3 || bounds.x1 == bounds.x2 || bounds.y1 == bounds.y2;
}

class Gatherer {
 public:
  explicit Gatherer(const std::vector<std::string>& classes) : classes_are_fixed_(!classes.empty()) {
    for (const std::string& name : classes) classes_.emplace(name, classes_.size());
  }

  void add(const DatasetImage& image) {
    PUMICE_CHECK(image.size.width > 0 && image.size.height > 0, "{}: its size is given as {}x{}", image.path,
                 image.size.width, image.size.height);
    dataset_.samples.push_back({image.path, image.size});
    for (const Answer& answer : image.answers) {
      const Result& result = answer.result;
      if (result.truncated && result.kind != ResultKind::text) ++cut_answers_;
      for (const auto& [label, box, score] : result.boxes) {
        add_shape(answer, label, score, {{box.x1, box.y1, box.x2, box.y1, box.x2, box.y2, box.x1, box.y2}}, false);
      }
      for (const auto& [label, corners, score] : result.quads) {
        add_shape(answer, label, score, {{corners.begin(), corners.end()}}, true);
      }
      for (const auto& [label, rings, score] : result.polygons) add_shape(answer, label, score, rings, true);
    }
  }

  Dataset finish() && {
    dataset_.classes.resize(classes_.size());
    std::size_t sorted_index = 0;
    for (auto& [name, index] : classes_) {
      if (!classes_are_fixed_) index = sorted_index++;
      dataset_.classes[index] = name;
    }
    for (Sample& sample : dataset_.samples) {
      for (Instance& instance : sample.instances) instance.class_index = classes_.at(instance.label);
    }
    add_notices();
    return std::move(dataset_);
  }

 private:
  static std::string label_for(const std::string& given, const Request& request) {
    if (!given.empty()) return valid_utf8(given);
    // A grounding's text is a whole caption.
    const std::string asked = request.task == Task::ground ? "" : trimmed(valid_utf8(request.text));
    return asked.empty() ? "object" : asked;
  }

  void add_shape(const Answer& answer, const std::string& label, float score,
                 const std::vector<std::vector<float>>& rings, bool is_polygon) {
    Sample& sample = dataset_.samples.back();
    Instance instance{label_for(label, answer.request), std::isfinite(score) ? score : 0};
    for (const std::vector<float>& ring : rings) instance.rings.push_back(clipped_ring(ring, sample));
    std::erase_if(instance.rings, is_flat);
    if (classes_are_fixed_ && !classes_.contains(instance.label)) {
      ++other_labels_[instance.label];
    } else if (instance.rings.empty()) {
      ++flat_shapes_;
    } else {
      instance.bounds = bounds_of(instance.rings);
      classes_.try_emplace(instance.label);
      dataset_.has_polygons = dataset_.has_polygons || is_polygon;
      sample.instances.push_back(std::move(instance));
    }
  }

  void add_notices() {
    constexpr std::size_t most_labels = 10;
    std::vector<std::string>& notices = dataset_.notices;
    if (!other_labels_.empty()) {
      std::vector<std::pair<std::string, std::size_t>> labels(other_labels_.begin(), other_labels_.end());
      std::stable_sort(labels.begin(), labels.end(), [](const auto& a, const auto& b) { return a.second > b.second; });
      labels.resize(std::min(labels.size(), most_labels));
      const std::size_t more = other_labels_.size() - labels.size();
      notices.push_back(
          "left out shapes whose labels are not among the classes: " +
          join(labels, [](const auto& label) { return fmt::format("{} '{}'", label.second, label.first); }) +
          (more > 0 ? fmt::format(", and those of {} more label(s)", more) : ""));
    }
    if (flat_shapes_ > 0) notices.push_back(fmt::format("left out {} shape(s) with no area", flat_shapes_));
    if (cut_answers_ > 0) {
      notices.push_back(fmt::format("{} answer(s) were cut off at the token limit, and may lack shapes", cut_answers_));
    }
  }

  Dataset dataset_;
  bool classes_are_fixed_;
  std::map<std::string, std::size_t> classes_;       ///< With their indices.
  std::map<std::string, std::size_t> other_labels_;  ///< With their counts.
  std::size_t flat_shapes_ = 0, cut_answers_ = 0;
};

void name_samples(Dataset& dataset, const std::vector<std::string>& folders) {
  const auto working_folder = to_path(platform::absolute_path(""));
  const auto from_root = [&](const std::string& path) {
    return to_text((working_folder / to_path(path)).lexically_normal());
  };
  std::optional<std::string> common;
  const auto share = [&](const std::string& path) {
    if (!common) common = path;
    common->erase(std::ranges::mismatch(*common, path).in1, common->end());
    common->resize(common->rfind('/') + 1);
  };
  for (const std::string& folder : folders) share(from_root(folder + "/"));
  for (Sample& sample : dataset.samples) share(sample.name = from_root(sample.path));
  dataset.image_folder = common.value_or("");
  for (Sample& sample : dataset.samples) sample.name.erase(0, dataset.image_folder.size());
  std::ranges::sort(dataset.samples, {}, &Sample::name);
  const auto twice = std::ranges::adjacent_find(dataset.samples, {}, &Sample::name);
  PUMICE_CHECK(twice == dataset.samples.end(), "{}: it is in the dataset twice", twice->path);
}

/// a/b.jpg becomes a_b, or a_b-2 and so on if that is taken.
void choose_stems(std::vector<Sample>& samples) {
  std::map<std::string, int> last_numbers = {{"answers.jsonl", 1}, {"masks.jsonl", 1}};  // They share a mask folder.
  std::vector<Sample*> later;
  for (Sample& sample : samples) {
    std::string stem = to_text(to_path(sample.name).replace_extension());
    std::ranges::replace(stem, '/', '_');
    if (stem.starts_with('.')) stem.insert(0, "_");  // Readers pass over hidden files.
    sample.stem = name_part(stem, most_stem_bytes);
    if (!last_numbers.emplace(lower_case(sample.stem), 1).second) later.push_back(&sample);
  }
  for (Sample* sample : later) {
    const std::string stem = sample->stem;
    do {
      sample->stem = fmt::format("{}-{}", stem, ++last_numbers[lower_case(stem)]);
    } while (!last_numbers.emplace(lower_case(sample->stem), 1).second);
  }
}

}  // namespace

Dataset gather(const std::vector<DatasetImage>& images, const std::vector<std::string>& classes,
               const std::vector<std::string>& folders) {
  Gatherer gatherer(classes);
  for (const DatasetImage& image : images) gatherer.add(image);
  Dataset dataset = std::move(gatherer).finish();
  name_samples(dataset, folders);
  choose_stems(dataset.samples);
  return dataset;
}

void check_options(const DatasetOptions& options) {
  std::set<std::string_view> seen;
  for (const std::string& name : options.classes) {
    PUMICE_CHECK(!name.empty() && valid_utf8(name) == name, "a class name is empty, or is not UTF-8");
    PUMICE_CHECK(seen.insert(name).second, "the class '{}' is named twice", name);
  }
  const auto& [coco, yolo, masks, classes] = options;
  PUMICE_CHECK(!coco.ends_with('/') && (platform::is_file(coco) || !platform::exists(coco)),
               "{}: a COCO dataset must be a regular file", coco);
  for (const std::string& folder : {yolo, masks}) {
    PUMICE_CHECK(platform::is_folder(folder) || !platform::exists(folder), "{}: is not a folder", folder);
  }
  PUMICE_CHECK(yolo.empty() || masks.empty() || platform::real_path(yolo) != platform::real_path(masks),
               "{}: a YOLO dataset and masks each need a folder of their own", yolo);
  const auto require_own = [](const std::string& path, const std::string& record) {
    if (!platform::exists(path) || platform::exists(record)) return;
    fail(ErrorKind::invalid_file, "{}: another program wrote it, so it is kept; move it, or choose another name", path);
  };
  if (!coco.empty()) require_own(coco, coco_record(coco));
  if (!yolo.empty()) require_own(yolo + "/data.yaml", folder_record(yolo));
}

std::string coco_record(const std::string& path) {
  return to_text(to_path(path).replace_filename(to_path("." + to_text(to_path(path).filename()) + ".pumice-files")));
}

double area_of(const Ring& ring) {
  double twice = 0;
  for (std::size_t i = 0; i < ring.size(); ++i) {
    const Point from = ring[i], to = ring[(i + 1) % ring.size()];
    twice += double{from.x} * to.y - double{to.x} * from.y;
  }
  return std::abs(twice) / 2;
}

std::string name_part(std::string_view text, std::size_t most_bytes) {
  std::string name;
  bool is_full = false;
  for_each_character(text, [&](const Utf8Character&, std::string_view bytes) {
    std::string piece(bytes);
    if (printable(bytes) != bytes || bytes.find_first_of(R"(/\:*?"<>|%)") != std::string_view::npos) {
      piece.clear();
      for (const char byte : bytes) piece += fmt::format("%{:02X}", static_cast<unsigned char>(byte));
    }
    is_full = is_full || name.size() + piece.size() > most_bytes;
    if (!is_full) name += piece;
  });
  return name;
}

}  // namespace datasets

std::vector<std::string> write_dataset(const std::vector<DatasetImage>& images, const DatasetOptions& options) {
  datasets::check_options(options);
  const datasets::Dataset dataset = datasets::gather(images, options.classes);
  if (!options.coco.empty()) datasets::write_coco(dataset, options.coco);
  if (!options.yolo.empty()) datasets::write_yolo(dataset, options.yolo);
  if (!options.masks.empty()) datasets::write_masks(dataset, options.masks);
  return dataset.notices;
}

std::vector<std::string> load_classes(const std::string& path) {
  constexpr std::size_t most_bytes = std::size_t{16} << 20;
  const std::string extension = lower_case(platform::to_text(platform::to_path(path).extension()));
  if (extension == ".yaml" || extension == ".yml" || extension == ".json") {
    fail(ErrorKind::invalid_file, "{}: the classes must be plain text, with one class name a line", path);
  }
  const std::string file = platform::read_file(path, most_bytes);
  if (valid_utf8(file) != file || file.find('\0') != std::string::npos) {
    fail(ErrorKind::invalid_file, "{}: not UTF-8 text; save it as UTF-8", path);
  }
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  std::vector<std::string> classes;
  for (std::size_t start = file.starts_with(byte_order_mark) ? byte_order_mark.size() : 0; start < file.size();) {
    const std::size_t end = std::min(file.find_first_of("\r\n", start), file.size());
    if (std::string name = trimmed(file.substr(start, end - start)); !name.empty()) classes.push_back(std::move(name));
    start = end + 1;
  }
  if (classes.empty()) fail(ErrorKind::invalid_file, "{}: names no class; give one a line", path);
  return classes;
}

}  // namespace pumice::florence2
