#include "models/florence2/finetune/annotations.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <sstream>

#include "core/check.h"
#include "core/platform/file.h"
#include "core/platform/path.h"
#include "core/utf8.h"
#include "formats/json.h"
#include "models/florence2/jobs/file_kinds.h"
#include "models/florence2/tasks.h"
#include "models/florence2/vocabulary.h"

namespace pumice::florence2::finetuning {
namespace {

using formats::Json;
using formats::member;

constexpr const char* json_lines_name = "annotations.jsonl";
constexpr const char* coco_name = "_annotations.coco.json";
constexpr std::size_t most_json_lines_bytes = std::size_t{1} << 30, most_caption_bytes = std::size_t{1} << 20;

/// Without a byte order mark, and with each line ending as "\n".
std::string read_text(const std::string& path, std::size_t limit) {
  const std::string bytes = platform::read_file(path, limit);
  if (bytes.substr(0, 4).find('\0') != std::string::npos) {
    fail(ErrorKind::invalid_file, "{}: not UTF-8 text; save it as UTF-8", path);
  }
  std::string text;
  for (std::size_t i = bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0; i < bytes.size(); ++i) {
    if (bytes[i] != '\r' || bytes[i + 1] != '\n') text += bytes[i] == '\r' ? '\n' : bytes[i];
  }
  return text;
}

std::string required_text(const Json& record, const char* key) {
  const Json& value = member(record, key);
  PUMICE_CHECK(value.is_string(), "\"{}\" {}", key, value.is_null() ? "is missing" : "must be a string");
  return value.get<std::string>();
}

std::string image_path(const std::string& folder, const Json& record, const char* key) {
  const std::string name = required_text(record, key);
  PUMICE_CHECK(!name.empty() && name.find('\0') == std::string::npos, "\"{}\" must give a file's name", key);
  return platform::to_text(platform::to_path(folder) / platform::to_path(name));
}

std::vector<Annotation> read_json_lines(const std::string& folder, const std::string& prompt, Faults& faults) {
  const std::string path = folder + "/" + json_lines_name;
  std::vector<Annotation> items;
  std::istringstream lines(read_text(path, most_json_lines_bytes));
  std::size_t number = 0;
  for (std::string line; std::getline(lines, line);) {
    const std::string where = fmt::format("{}:{}", path, ++number);
    if (trimmed(line).empty()) continue;
    faults.record(where, [&] {
      const Json record = formats::parse_json(line, where);
      const bool takes_default = !prompt.empty() && member(record, "prefix").is_null();
      items.push_back({where, image_path(folder, record, "image"),
                       takes_default ? prompt : required_text(record, "prefix"), required_text(record, "suffix")});
    });
  }
  return items;
}

/// Calls `take(record, where)` for each item of one of a COCO file's lists.
template <class Take>
void for_each_record(const Json& file, const std::string& path, const char* key, Faults& faults, Take take) {
  const Json& list = member(file, key);
  if (!list.is_array()) fail(ErrorKind::invalid_file, "{}: has no list \"{}\"", path, key);
  for (std::size_t i = 0; i < list.size(); ++i) {
    const std::string where = fmt::format("{}: {}[{}]", path, key, i);
    faults.record(where, [&] { take(list[i], where); });
  }
}

template <class Item>
Item& new_entry(std::map<Json, Item>& entries, const Json& record) {
  const Json& id = member(record, "id");
  PUMICE_CHECK(!id.is_null(), "\"id\" is missing");
  PUMICE_CHECK(!entries.contains(id), "an earlier one has the id {} too", id.dump());
  return entries[id];
}

template <class Item>
Item& entry_named(std::map<Json, Item>& entries, const Json& record, const char* key) {
  const auto found = entries.find(member(record, key));
  PUMICE_CHECK(found != entries.end(), "\"{}\" is {}, which is the id of nothing", key, member(record, key).dump());
  return found->second;
}

bool is_pixel_count(const Json& value) { return value.is_number() && std::abs(value.get<double>()) < 1e9; }

int image_side(const Json& record, const char* key) {
  const Json& side = member(record, key);
  PUMICE_CHECK(is_pixel_count(side) && side.get<int>() > 0, "\"{}\" must be a number of pixels", key);
  return side.get<int>();
}

std::string coco_box_tokens(const Json& box, Size size) {
  PUMICE_CHECK(box.is_array() && box.size() == 4 && std::all_of(box.begin(), box.end(), is_pixel_count),
               "\"bbox\" must be four numbers, [x, y, width, height] in pixels");
  const auto [x, y, width, height] = box.get<std::array<float, 4>>();
  PUMICE_CHECK(width >= 0 && height >= 0, "\"bbox\" {} has a negative width or height", box.dump());
  PUMICE_CHECK(x + width > 1 || y + height > 1, "\"bbox\" {} lies within one pixel: give pixels, not fractions",
               box.dump());
  PUMICE_CHECK(x <= size.width && y <= size.height && x + width >= 0 && y + height >= 0,
               "\"bbox\" {} lies outside the image, which is {}x{}", box.dump(), size.width, size.height);
  return region_tokens({x, y, x + width, y + height}, size);
}

std::vector<Annotation> read_coco(const std::string& folder, const std::string& prompt, Faults& faults) {
  const std::string path = folder + "/" + coco_name;
  const Json file = formats::parse_json(read_text(path, formats::max_json_bytes), path);
  std::map<Json, std::string> labels;
  for_each_record(file, path, "categories", faults, [&](const Json& record, const std::string& /*where*/) {
    std::string& label = new_entry(labels, record);
    label = trimmed(required_text(record, "name"));
    PUMICE_CHECK(!label.empty() && label.find("<loc_") == std::string::npos, "'{}' cannot be a label", label);
  });
  std::vector<Annotation> items;
  std::map<Json, std::optional<std::size_t>> positions;
  for_each_record(file, path, "images", faults, [&](const Json& record, const std::string& where) {
    std::optional<std::size_t>& position = new_entry(positions, record);
    const Size size = {image_side(record, "width"), image_side(record, "height")};
    items.push_back({where, image_path(folder, record, "file_name"), prompt.empty() ? "<OD>" : prompt, "", size});
    position = items.size() - 1;
  });
  for_each_record(file, path, "annotations", faults, [&](const Json& record, const std::string& /*where*/) {
    const std::optional<std::size_t> position = entry_named(positions, record, "image_id");
    const std::string& label = entry_named(labels, record, "category_id");
    const Json& crowd = member(record, "iscrowd");
    if (!position || crowd == 1 || crowd == true) return;
    Annotation& item = items[*position];
    item.answer += label + coco_box_tokens(member(record, "bbox"), item.size.value());
  });
  return items;
}

std::vector<Annotation> read_captions(const std::string& folder, const std::string& prompt, Faults& faults) {
  std::vector<Annotation> items;
  for (const platform::FolderEntry& entry : platform::list_folder(folder)) {
    const std::string image = folder + "/" + entry.name;
    const bool is_listed = !entry.name.starts_with('.') && entry.kind != platform::FileKind::folder;
    if (!is_listed || !jobs::looks_like_image(image, entry.kind)) continue;
    const std::string path = platform::to_text(platform::to_path(image).replace_extension(".txt"));
    faults.record(path, [&] {
      PUMICE_CHECK(platform::is_file(path), "is missing, so {} has no caption; nor has the folder {} or {}", entry.name,
                   json_lines_name, coco_name);
      const std::string text = read_text(path, most_caption_bytes);
      PUMICE_CHECK(valid_utf8(text) == text && text.find('\0') == std::string::npos,
                   "not UTF-8 text; save it as UTF-8");
      PUMICE_CHECK(!trimmed(text).empty(), "the caption is empty");
      items.push_back({path, image, prompt.empty() ? "<CAPTION>" : prompt, trimmed(text)});
    });
  }
  return items;
}

}  // namespace

void Faults::record(const std::string& where, const std::function<void()>& check) {
  try {
    check();
  } catch (const Error& error) {
    const std::string message = error.what();
    lines_.push_back(message.starts_with(where + ": ") ? message : where + ": " + message);
  }
}

void Faults::throw_if_any(const std::string& dataset) const {
  if (lines_.empty()) return;
  std::string text =
      fmt::format("{}: the dataset has {} fault{}", dataset, lines_.size(), lines_.size() > 1 ? "s" : "");
  for (const std::string& line : lines_) text += "\n" + line;
  throw Error(ErrorKind::invalid_file, text);
}

Annotations read_annotations(const std::string& folder, const std::string& prompt, Faults& faults) {
  if (platform::name_is_taken(folder + "/" + json_lines_name)) {
    return {json_lines_name, read_json_lines(folder, prompt, faults)};
  }
  if (platform::name_is_taken(folder + "/" + coco_name)) return {coco_name, read_coco(folder, prompt, faults)};
  return {"caption files", read_captions(folder, prompt, faults)};
}

}  // namespace pumice::florence2::finetuning
