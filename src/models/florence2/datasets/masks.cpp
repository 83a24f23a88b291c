#include <algorithm>
#include <utility>

#include <fmt/core.h>
#include <pumice/text.h>

#include "core/hash.h"
#include "image/png_writer.h"
#include "models/florence2/datasets/dataset.h"
#include "models/florence2/datasets/own_files.h"
#include "models/florence2/jobs/json_lines.h"

namespace pumice::florence2::datasets {
namespace {

constexpr std::size_t most_label_bytes = 120;

std::string mask_png(const Instance& instance, Size size) {
  std::vector<std::uint8_t> samples(static_cast<std::size_t>(size.width) * size.height);
  for (const Ring& ring : instance.rings) {
    for (const drawing::Rectangle& run : drawing::runs_inside(ring, size.width, size.height)) {
      std::fill_n(samples.begin() + std::ptrdiff_t{run.top} * size.width + run.left, run.width, 255);
    }
  }
  return image::encode_grey_png(samples.data(), size.width, size.height);
}

std::string mask_recipe(const Instance& instance, Size size) {
  std::string recipe = fmt::format("{}x{}", size.width, size.height);
  for (const Ring& ring : instance.rings) recipe += fingerprint(ring.data(), ring.size() * sizeof(Point));
  return fingerprint(recipe);
}

}  // namespace

void write_masks(const Dataset& dataset, const std::string& folder) {
  std::vector<OwnFile> files;
  std::string index;
  for (const Sample& sample : dataset.samples) {
    for (std::size_t i = 0; i < sample.instances.size(); ++i) {
      const Instance& instance = sample.instances[i];
      const std::string name = fmt::format("{}/{}-{}.png", sample.stem, i, name_part(instance.label, most_label_bytes));
      files.push_back({name, mask_recipe(instance, sample.size), [&] { return mask_png(instance, sample.size); }});
      const auto [x1, y1, x2, y2] = instance.bounds;
      index += fmt::format(R"({}, "mask": {}, "label": {}, "class": {}, "bbox": [{}, {}, {}, {}], "score": {}}})",
                           jobs::json_opening(sample.path), json_string(name), json_string(instance.label),
                           instance.class_index, x1, y1, x2, y2, instance.score);
      index += '\n';
    }
  }
  files.push_back(text_file("masks.jsonl", std::move(index)));
  update_files(folder_record(folder), files);
}

}  // namespace pumice::florence2::datasets
