#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include <pumice/text.h>

#include "core/check.h"
#include "core/hash.h"
#include "core/platform/file.h"
#include "core/platform/path.h"
#include "core/utf8.h"
#include "models/florence2/datasets/dataset.h"
#include "models/florence2/datasets/own_files.h"

namespace pumice::florence2::datasets {
namespace {

/// In quotes, so that "no", "1e3" and "a: b" stay text. JSON's escapes are YAML's too, but YAML forbids more.
std::string yaml_string(const std::string& text) {
  std::string quoted;
  for_each_character(json_string(text), [&](const Utf8Character& character, std::string_view bytes) {
    const auto code = static_cast<std::uint32_t>(character.code);
    quoted += code == 0xFEFF || code == 0xFFFE || code == 0xFFFF ? fmt::format("\\u{:04x}", code) : std::string(bytes);
  });
  return quoted;
}

std::string data_yaml(const std::vector<std::string>& classes) {
  std::string text =
      fmt::format("train: images\nval: images\nnc: {}\nnames:{}\n", classes.size(), classes.empty() ? " {}" : "");
  for (std::size_t i = 0; i < classes.size(); ++i) text += fmt::format("  {}: {}\n", i, yaml_string(classes[i]));
  return text;
}

/// A line holds one ring, so each further ring is reached from the nearest point, and left by the same way.
Ring joined_rings(const std::vector<Ring>& rings) {
  Ring outline = rings[0];
  for (std::size_t index = 1; index < rings.size(); ++index) {
    Ring ring = rings[index];
    std::ptrdiff_t from = 0, to = 0;
    float least = INFINITY;
    for (std::ptrdiff_t i = 0; i < std::ssize(outline); ++i) {
      for (std::ptrdiff_t j = 0; j < std::ssize(ring); ++j) {
        const float distance = std::hypot(outline[i].x - ring[j].x, outline[i].y - ring[j].y);
        if (distance < least) std::tie(least, from, to) = std::tuple(distance, i, j);
      }
    }
    std::rotate(ring.begin(), ring.begin() + to, ring.end());
    ring.insert(ring.end(), {ring[0], outline[from]});
    outline.insert(outline.begin() + from + 1, ring.begin(), ring.end());
  }
  return outline;
}

std::string label_lines(const Sample& sample, bool as_polygons) {
  std::string text;
  for (const Instance& instance : sample.instances) {
    const auto [x1, y1, x2, y2] = instance.bounds;
    const Ring pairs =
        as_polygons ? joined_rings(instance.rings) : Ring{{(x1 + x2) / 2, (y1 + y2) / 2}, {x2 - x1, y2 - y1}};
    text += std::to_string(instance.class_index);
    for (const auto [x, y] : pairs) {
      text += fmt::format(" {:.6f} {:.6f}", double{x} / sample.size.width, double{y} / sample.size.height);
    }
    text += '\n';
  }
  return text;
}

/// Readers list images by extension, and then decode them by content.
std::string listed_extension(const std::string& name) {
  static const std::set<std::string> listed = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"};
  const std::string extension = lower_case(platform::to_text(platform::to_path(name).extension()));
  return listed.contains(extension) ? extension : ".jpg";
}

OwnFile image_link(const Sample& sample, const std::string& images) {
  const std::string source = platform::real_path(sample.path);
  if (!platform::is_file(source)) fail(ErrorKind::invalid_file, "{}: YOLO needs it to be an image file", sample.path);
  PUMICE_CHECK(!source.starts_with(images + "/"), "{}: either all of the images lie in {}, or none", sample.path,
               images);
  const std::string target =
      platform::to_text(platform::to_path(source).lexically_proximate(platform::to_path(images)));
  // A copy or a hard link must follow a file that is replaced.
  return {"images/" + sample.stem + listed_extension(sample.name),
          fingerprint(fmt::format("{} {} {}", target, platform::size_of(source), platform::modification_time(source))),
          [source] { return std::string(platform::MappedFile(source).bytes()); }, target};
}

}  // namespace

void write_yolo(const Dataset& dataset, const std::string& folder) {
  const std::string images = platform::real_path(folder + "/images");
  const std::string own_images = platform::real_path(dataset.image_folder) + "/";
  const bool images_are_in_place = own_images.starts_with(images + "/");
  std::map<std::string, const Sample*> owners;
  std::vector<OwnFile> files;
  for (const Sample& sample : dataset.samples) {
    std::string stem = sample.stem;
    if (images_are_in_place) {
      stem =
          platform::to_text(platform::to_path(own_images.substr(images.size() + 1) + sample.name).replace_extension());
      const auto [owner, is_new] = owners.emplace(platform::fold_case(stem), &sample);
      PUMICE_CHECK(is_new, "{} and {} would share labels/{}.txt; rename one of them", owner->second->path, sample.path,
                   stem);
    } else {
      files.push_back(image_link(sample, images));
    }
    files.push_back(text_file("labels/" + stem + ".txt", label_lines(sample, dataset.has_polygons)));
  }
  files.push_back(text_file("data.yaml", data_yaml(dataset.classes)));
  update_files(folder_record(folder), files);
}

}  // namespace pumice::florence2::datasets
