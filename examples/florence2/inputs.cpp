#include "florence2/inputs.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "core/platform/file.h"
#include "florence2/file_kinds.h"
#include "florence2/picture_file.h"
#include "image/signature.h"

namespace pumice::cli {
namespace {

namespace fs = std::filesystem;

class InputLister {
 public:
  explicit InputLister(const Options& options) : options_(options) {}

  void add_argument(const std::string& path) {
    if (!platform::is_folder(path)) {
      const std::string error = is_camera_raw_name(path) ? path + ": " + image::camera_raw_refusal : "";
      return add({.path = path, .error = error}, fs::path(path).filename());
    }
    if (is_draw_folder(path)) throw UsageError("--draw needs a folder other than the one that holds the images");
    const std::size_t before = inputs_.size();
    visited_.clear();
    add_folder(path, {});
    if (inputs_.size() > before) return;
    const char* const hint = options_.recursive ? "" : " (--recursive looks in subfolders too)";
    add({.path = path, .error = fmt::format("{}: the folder holds no images{}", path, hint)}, {});
  }

  Listing finish() {
    if (options_.sidecar) name_sidecars();
    if (!options_.draw_folder.empty()) name_pictures();
    std::vector<Input> shard;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (i % options_.shard.count == options_.shard.index) shard.push_back(std::move(inputs_[i]));
    }
    return {std::move(shard), passed_over_.summary()};
  }

 private:
  /// The names photo.png, photo-2.png and so on, which are numbered from 1. Each is looked at once.
  struct PictureNames {
    int looked_at = 0;
    std::multimap<std::string, int> drawn;  ///< Those that hold a picture and are not given out, by its mark.
  };

  void add(Input input, const fs::path& relative) {
    inputs_.push_back(std::move(input));
    relative_paths_.push_back(relative);
  }

  bool is_draw_folder(const fs::path& folder) const {
    std::error_code ignored;
    return !options_.draw_folder.empty() && fs::equivalent(folder, options_.draw_folder, ignored);
  }

  /// Whether an earlier run drew it into the folder that this one draws into.
  bool is_drawn(const fs::path& path) {
    return !options_.draw_folder.empty() && place_of(path).starts_with(place_of(options_.draw_folder + "/")) &&
           read_picture_mark(path);
  }

  bool is_own_output(const fs::path& path) {
    return is_draw_folder(path) || (!options_.output.empty() && place_of(path) == place_of(options_.output));
  }

  /// One spelling for each place in a folder, whether or not a file is there.
  std::string place_of(const fs::path& path) {
    const auto [folder, is_new] = real_folders_.try_emplace(path.parent_path());
    std::error_code ignored;
    if (is_new) folder->second = fs::weakly_canonical(fs::current_path() / path.parent_path(), ignored);
    return folder->second / path.filename();
  }

  void add_folder(const fs::path& folder, const fs::path& relative) {
    std::error_code error;
    if (!visited_.insert(fs::canonical(folder, error)).second) return;  // a link back up the tree
    std::vector<std::pair<std::string, bool>> names;                    // true for a subfolder
    for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
      std::string name = entry->path().filename();
      std::error_code ignored;
      const bool is_subfolder = entry->is_directory(ignored);
      if (name.starts_with('.')) continue;
      if (is_subfolder ? !options_.recursive : !looks_like_image(*entry)) {
        if (!is_own_output(entry->path())) passed_over_.add(*entry);
      } else if (is_subfolder || !is_drawn(entry->path())) {
        names.emplace_back(std::move(name), is_subfolder);
      }
    }
    if (error) {
      add({.path = folder, .error = fmt::format("{}: cannot list the folder: {}", folder.string(), error.message())},
          {});
    }
    std::sort(names.begin(), names.end());
    for (const auto& [name, is_subfolder] : names) {
      if (is_subfolder) {
        add_folder(folder / name, relative / name);
      } else {
        add({folder / name}, relative / name);
      }
    }
  }

  void name_sidecars() {
    std::map<std::string, Input*> owners;
    for (Input& input : inputs_) {
      if (!input.error.empty() || !platform::is_file(input.path)) continue;
      const std::string sidecar = fs::path(input.path).replace_extension(".txt");
      if (sidecar == input.path) {
        input.error = fmt::format("{}: its sidecar would replace it; rename it", input.path);
        continue;
      }
      const std::string target = platform::follow_links(sidecar);
      if (target != sidecar && platform::is_file(target) && image::has_image_signature(target)) {
        input.error = fmt::format("{}: its sidecar {} is a link to an image; remove the link", input.path, sidecar);
        continue;
      }
      Input*& owner = owners.try_emplace(place_of(target), &input).first->second;
      // A file that will fail to load, such as the HEIC beside its JPEG, needs no sidecar.
      if (place_of(owner->path) == place_of(input.path)) {
        input.sidecar = sidecar;
      } else if (!image::has_image_signature(owner->path)) {
        std::exchange(owner, &input)->sidecar.clear();
        input.sidecar = sidecar;
      } else if (image::has_image_signature(input.path)) {
        input.error =
            fmt::format("{}: its sidecar {} belongs to {}; rename one of them", input.path, sidecar, owner->path);
      }
    }
  }

  /// photo.png; or photo-2.png and so on when that is an input, another image's picture or any other file.
  void name_pictures() {
    std::set<std::string> taken;
    for (const Input& input : inputs_) {
      std::error_code ignored;
      taken.insert({place_of(input.path), fs::canonical(input.path, ignored)});
    }
    std::map<std::string, PictureNames> names;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      Input& input = inputs_[i];
      if (!input.error.empty()) continue;
      const std::string stem = (fs::path(options_.draw_folder) / relative_paths_[i]).replace_extension();
      const std::string first_place = place_of(stem + ".png");
      const fs::path folder = fs::path(first_place).parent_path();
      input.picture_mark = picture_mark(fs::path(place_of(input.path)).lexically_relative(folder));
      do {
        input.picture = next_picture_name(stem, input.picture_mark, names[first_place]);
      } while (!taken.insert(place_of(input.picture)).second);
    }
  }

  /// The first name not yet given out that is free, or holds a picture with this mark.
  static std::string next_picture_name(const std::string& stem, const std::string& mark, PictureNames& names) {
    const auto name = [&](int number) { return number == 1 ? stem + ".png" : fmt::format("{}-{}.png", stem, number); };
    while (!names.drawn.contains(mark)) {
      std::string path = name(++names.looked_at);
      std::error_code ignored;
      if (!fs::exists(fs::symlink_status(path, ignored))) return path;
      if (const auto found = read_picture_mark(path)) names.drawn.emplace(*found, names.looked_at);
    }
    return name(names.drawn.extract(names.drawn.lower_bound(mark)).mapped());
  }

  const Options& options_;
  std::vector<Input> inputs_;
  std::vector<std::string> relative_paths_;  ///< Each input's, from the argument that led to it.
  PassedOver passed_over_;
  std::set<std::string> visited_;
  std::map<std::string, fs::path> real_folders_;
};

}  // namespace

Listing list_inputs(const Options& options) {
  InputLister lister(options);
  for (const std::string& path : options.inputs) lister.add_argument(path);
  return lister.finish();
}

}  // namespace pumice::cli
