#include "models/florence2/jobs/inputs.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "core/check.h"
#include "core/platform/file.h"
#include "core/platform/path.h"
#include "image/signature.h"
#include "models/florence2/datasets/dataset.h"
#include "models/florence2/jobs/file_kinds.h"
#include "models/florence2/jobs/picture_file.h"

namespace pumice::florence2::jobs {
namespace {

using platform::FileKind;
using platform::to_path;
using platform::to_text;

std::string joined(const std::string& folder, const std::string& name) {
  return to_text(to_path(folder) / to_path(name));
}
std::string folder_of(const std::string& path) { return to_text(to_path(path).parent_path()); }
std::string file_name_of(const std::string& path) { return to_text(to_path(path).filename()); }

std::string with_extension(const std::string& path, const std::string& extension) {
  return to_text(to_path(path).replace_extension(to_path(extension)));
}

class InputLister {
 public:
  explicit InputLister(const Job& job) : job_(job) {}

  void add_argument(const std::string& path) {
    if (!platform::is_folder(path)) {
      const std::string error = is_camera_raw_name(path) ? path + ": " + image::camera_raw_refusal : "";
      return add({.path = path, .error = error}, file_name_of(path));
    }
    PUMICE_CHECK(!is_draw_folder(path), "--draw needs a folder other than the one that holds the images");
    PUMICE_CHECK(!dataset_in(path), "{}: a dataset needs a folder other than the one that holds the images", path);
    const std::size_t before = inputs_.size();
    visited_.clear();
    add_folder(path, {});
    if (inputs_.size() > before) return;
    const char* const hint = job_.recursive ? "" : " (--recursive looks in subfolders too)";
    add({.path = path, .error = fmt::format("{}: the folder holds no images{}", path, hint)}, {});
  }

  Listing finish() {
    if (job_.sidecar) name_sidecars();
    if (!job_.draw_folder.empty()) name_pictures();
    std::vector<Input> shard;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (i % job_.shards == job_.shard) shard.push_back(std::move(inputs_[i]));
    }
    return {std::move(shard), passed_over_.summary()};
  }

 private:
  /// The names photo.png, photo-2.png and so on, which are numbered from 1. Each is looked at once.
  struct PictureNames {
    int looked_at = 0;
    std::multimap<std::string, int> drawn;  ///< Those that hold a picture and are not given out, by its mark.
  };

  void add(Input input, const std::string& relative) {
    inputs_.push_back(std::move(input));
    relative_paths_.push_back(relative);
  }

  bool is_draw_folder(const std::string& folder) const {
    return platform::is_folder(job_.draw_folder) &&
           platform::real_path(folder) == platform::real_path(job_.draw_folder);
  }

  /// Whether an earlier run drew it into the folder that this one draws into.
  bool is_drawn(const std::string& path) {
    return !job_.draw_folder.empty() && place_of(path).starts_with(place_of(job_.draw_folder + "/")) &&
           read_picture_mark(path);
  }

  bool is_own_output(const std::string& path, FileKind kind) {
    if (kind == FileKind::folder) return is_draw_folder(path) || dataset_in(path);
    const auto is_at = [&](const std::string& output) { return !output.empty() && place_of(path) == place_of(output); };
    return is_at(job_.output) || std::ranges::any_of(job_.targets, [&](const DatasetTarget& target) {
             return is_at(target.path) || is_at(target.journal);
           });
  }

  /// Null unless one of the job's datasets is written into this folder.
  const DatasetTarget* dataset_in(const std::string& folder) const {
    for (const DatasetTarget& target : job_.targets) {
      if (platform::real_path(target.path) == platform::real_path(folder)) return &target;
    }
    return nullptr;
  }

  /// Whether it holds masks or links, which must not be taken for images.
  bool is_dataset_folder(const std::string& folder) const {
    const DatasetTarget* const target = dataset_in(folder);
    // In this order, since another shard may be making the journal now.
    PUMICE_CHECK(!target || platform::list_folder(folder).empty() || platform::exists(target->journal) ||
                     platform::exists(datasets::folder_record(folder)),
                 "{}: a dataset among the images needs a new folder, and this one holds other files", folder);
    return target != nullptr;
  }

  bool is_sidecar_name(const std::string& path) const { return job_.sidecar && path.ends_with(job_.sidecar_extension); }

  /// From the root, with the links followed in all but the last name.
  std::string in_real_folder(const std::string& path) {
    const auto [folder, is_new] = real_folders_.try_emplace(folder_of(path));
    if (is_new) folder->second = platform::real_path(folder->first);
    return joined(folder->second, file_name_of(path));
  }

  /// One spelling for each place in a folder, whether or not a file is there.
  std::string place_of(const std::string& path) { return platform::fold_case(in_real_folder(path)); }

  void add_folder(const std::string& folder, const std::string& relative) {
    if (!visited_.insert(platform::real_path(folder)).second) return;  // a link back up the tree
    std::vector<platform::FolderEntry> entries;
    try {
      entries = platform::list_folder(folder);
    } catch (const Error& error) {
      return add({.path = folder, .error = error.what()}, {});
    }
    for (const auto& [name, kind] : entries) {
      if (name.starts_with('.')) continue;
      const std::string path = joined(folder, name);
      if (kind != FileKind::folder && is_sidecar_name(path)) continue;
      if (kind == FileKind::folder ? !job_.recursive : !looks_like_image(path, kind)) {
        if (!is_own_output(path, kind)) passed_over_.add(path, kind);
      } else if (kind == FileKind::folder) {
        if (!is_dataset_folder(path)) add_folder(path, joined(relative, name));
      } else if (!is_drawn(path)) {
        add({path}, joined(relative, name));
      }
    }
  }

  void name_sidecars() {
    std::map<std::string, Input*> owners;
    for (Input& input : inputs_) {
      if (!input.error.empty() || !platform::is_file(input.path)) continue;
      const std::string sidecar = with_extension(input.path, job_.sidecar_extension);
      if (place_of(sidecar) == place_of(input.path)) {
        input.error = fmt::format("{}: its sidecar would replace it; rename it", input.path);
        continue;
      }
      if (is_own_output(sidecar, FileKind::file)) {
        input.error = fmt::format("{}: its sidecar would replace {}; rename one of them", input.path, sidecar);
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
      taken.insert({place_of(input.path), platform::fold_case(platform::real_path(input.path))});
    }
    std::map<std::string, PictureNames> names;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      Input& input = inputs_[i];
      if (!input.error.empty()) continue;
      const std::string stem = with_extension(joined(job_.draw_folder, relative_paths_[i]), "");
      const std::string first_place = place_of(stem + ".png");
      const auto folder = to_path(in_real_folder(stem + ".png")).parent_path();
      input.picture_mark = picture_mark(source_from(folder, input.path));
      do {
        input.picture = next_picture_name(stem, input.picture_mark, names[first_place]);
      } while (!taken.insert(place_of(input.picture)).second);
    }
  }

  /// From the root if there is no other way, as between two drives.
  std::string source_from(const std::filesystem::path& folder, const std::string& image) {
    return to_text(to_path(in_real_folder(image)).lexically_proximate(folder));
  }

  /// The first name not yet given out that is free, or holds a picture with this mark.
  static std::string next_picture_name(const std::string& stem, const std::string& mark, PictureNames& names) {
    const auto name = [&](int number) { return number == 1 ? stem + ".png" : fmt::format("{}-{}.png", stem, number); };
    while (!names.drawn.contains(mark)) {
      std::string path = name(++names.looked_at);
      if (!platform::name_is_taken(path)) return path;
      if (const auto found = read_picture_mark(path)) names.drawn.emplace(*found, names.looked_at);
    }
    return name(names.drawn.extract(names.drawn.lower_bound(mark)).mapped());
  }

  const Job& job_;
  std::vector<Input> inputs_;
  std::vector<std::string> relative_paths_;  ///< Each input's, from the argument that led to it.
  PassedOver passed_over_;
  std::set<std::string> visited_;
  std::map<std::string, std::string> real_folders_;
};

}  // namespace

std::vector<const Question*> questions_of(const Input& input, const Job& job) {
  std::vector<const Question*> questions;
  if (input.question) questions.push_back(input.question.get());
  for (const Question& question : job.questions) questions.push_back(&question);
  return questions;
}

Listing list_inputs(const Job& job) {
  InputLister lister(job);
  for (const std::string& path : job.inputs) lister.add_argument(path);
  return lister.finish();
}

}  // namespace pumice::florence2::jobs
