#include <pumice/hub.h>

#include <functional>
#include <set>

#include "core/check.h"
#include "core/text.h"
#include "formats/safetensors_file.h"
#include "hub/refusal.h"
#include "hub/snapshot.h"

namespace pumice::hub {
namespace {

/// What the cache holds of a revision, for when the hub cannot be asked.
class CachedSnapshot final : public Snapshot {
 public:
  /// `obstacle` says why the hub cannot be asked.
  CachedSnapshot(const Cache& cache, const Repository& repository, const Error& obstacle)
      : cache_(cache), repository_(repository), commit_(cache.commit_of(repository.revision)), obstacle_(obstacle) {}

  bool fetch(const std::string& file) override { return exists(file); }
  bool exists(const std::string& file) override { return !commit_.empty() && cache_.has(commit_, file); }
  std::string folder() const override { return cache_.snapshot(commit_); }

  [[noreturn]] void reject_missing(const std::string& file) const override {
    const std::string message =
        fmt::format("{}; the cache has no {} of {}@{}", obstacle_.what(), file, repository_.name, repository_.revision);
    if (dynamic_cast<const Refusal*>(&obstacle_) != nullptr) throw Refusal(obstacle_.kind(), message);
    throw Error(obstacle_.kind(), message);
  }

  std::string gather_all(const Files& files, const Options& options) {
    if (commit_.empty()) reject_missing("copy");
    std::string found = gather(*this, repository_, files);
    std::vector<std::string> unknown = files.optional;
    std::erase_if(unknown, [&](const std::string& file) {
      return exists(repository_.path_of(file)) || cache_.known_absent(commit_, repository_.path_of(file));
    });
    if (!unknown.empty() && options.on_notice) {
      options.on_notice(fmt::format("the cached copy of {} may be incomplete: it has no {}", repository_.name,
                                    join(unknown, std::identity())));
    }
    return found;
  }

 private:
  const Cache& cache_;
  const Repository& repository_;
  std::string commit_;
  const Error& obstacle_;
};

void require_file(Snapshot& snapshot, const std::string& file) {
  if (!snapshot.fetch(file)) snapshot.reject_missing(file);
}

void gather_weights(Snapshot& snapshot, const Repository& repository) {
  const std::string whole = repository.path_of("model.safetensors"), index = whole + ".index.json";
  if (snapshot.fetch(whole)) return;
  if (!snapshot.fetch(index)) {
    const std::string pickle = repository.path_of("pytorch_model.bin");
    if (!snapshot.exists(pickle) && !snapshot.exists(pickle + ".index.json")) snapshot.reject_missing(whole);
    try {
      formats::reject_pickle(pickle + " (get it with 'hf download NAME --local-dir FOLDER')");
    } catch (const Error& error) {
      throw Refusal(error.kind(), error.what());
    }
  }
  std::set<std::string> shards;
  for (const auto& entry : formats::read_shard_index(snapshot.folder() + "/" + index)) shards.insert(entry.second);
  for (const std::string& shard : shards) require_file(snapshot, repository.path_of(shard));
}

[[maybe_unused]] bool has_cached_copy(const Cache& cache, const Repository& repository, const Files& files) {
  try {
    CachedSnapshot(cache, repository, {ErrorKind::network, ""}).gather_all(files, {});
    return true;
  } catch (const Error&) {
    return false;
  }
}

void check_file_names(const Files& files) {
  PUMICE_CHECK(files.weights || !files.required.empty() || !files.optional.empty(), "hub::download: no file is named");
  for (const auto* list : {&files.required, &files.optional}) {
    for (const std::string& file : *list) {
      PUMICE_CHECK(formats::is_contained_path(file), "hub::download: '{}' is not a path inside a repository", file);
    }
  }
}

}  // namespace

std::string gather(Snapshot& snapshot, const Repository& repository, const Files& files) {
  for (const std::string& file : files.required) require_file(snapshot, repository.path_of(file));
  for (const std::string& file : files.optional) snapshot.fetch(repository.path_of(file));
  if (files.weights) gather_weights(snapshot, repository);
  return repository.subfolder.empty() ? snapshot.folder() : snapshot.folder() + "/" + repository.subfolder;
}

std::string download(const std::string& repository, const Files& files, const Options& options) {
  const Repository parsed(repository);
  check_file_names(files);
  const Options settings = with_environment(options);
  const Cache cache(settings.cache_folder, parsed.name);
  const auto from_cache = [&](const Error& obstacle) {
    return CachedSnapshot(cache, parsed, obstacle).gather_all(files, settings);
  };
#if PUMICE_HUB
  if (settings.offline)
    return from_cache({ErrorKind::network, "cannot reach the hub in offline mode (HF_HUB_OFFLINE)"});
  try {
    return download_from_hub(parsed, files, cache, settings, has_cached_copy(cache, parsed, files));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::network) throw;
    std::string folder = from_cache(error);
    if (settings.on_notice)
      settings.on_notice(fmt::format("{}; using the cached copy of {}", error.what(), repository));
    return folder;
  }
#else
  return from_cache({ErrorKind::unsupported, "cannot reach the hub from a build without PUMICE_HUB"});
#endif
}

}  // namespace pumice::hub
