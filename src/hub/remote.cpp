#include <charconv>
#include <chrono>

#include "core/check.h"
#include "core/platform/file.h"
#include "hub/blob.h"
#include "hub/refusal.h"
#include "hub/retry.h"
#include "hub/snapshot.h"

namespace pumice::hub {
namespace {

std::string checksum_in(const Response& response) {
  std::string tag = response.header("x-linked-etag");
  if (tag.empty()) tag = response.header("etag");
  if (tag.starts_with("W/")) tag.erase(0, 2);
  std::erase(tag, '"');
  return tag;
}

std::optional<std::uint64_t> size_in(const Response& response) {
  std::string text = response.header("x-linked-size");
  if (text.empty()) text = response.header("content-length");
  std::uint64_t bytes = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), bytes).ec != std::errc()) return std::nullopt;
  return bytes;
}

/// A revision on the hub. The first answer fixes its commit; from then on, what the cache knows costs no request.
class RemoteSnapshot final : public Snapshot {
 public:
  RemoteSnapshot(const Repository& repository, const Cache& cache, const Options& options,
                 std::chrono::seconds patience)
      : repository_(repository),
        cache_(cache),
        options_(options),
        patience_(patience),
        client_(options.endpoint, options.token) {
    if (is_commit(repository.revision)) commit_ = repository.revision;
  }

  bool fetch(const std::string& name) override {
    if (is_cached(name)) return true;
    const std::optional<RemoteFile> file = look_up(name);
    if (file && !is_cached(name)) bring(*file);
    return file.has_value();
  }

  bool exists(const std::string& name) override { return is_cached(name) || look_up(name).has_value(); }

  [[noreturn]] void reject_missing(const std::string& name) const override {
    // With no commit in any answer, it may be the repository that is missing.
    if (commit_.empty()) reject_response({.status = 404}, subject(name));
    throw Refusal(ErrorKind::invalid_file,
                  fmt::format("{}@{} has no {}", repository_.name, repository_.revision, name));
  }

  std::string folder() const override { return cache_.snapshot(commit_); }
  const std::string& commit() const { return commit_; }

 private:
  bool is_cached(const std::string& name) const { return !commit_.empty() && cache_.has(commit_, name); }
  std::string subject(const std::string& name) const { return fmt::format("{} of {}", name, repository_.name); }

  std::string url_path(const std::string& name) const {
    return fmt::format("/{}/resolve/{}/{}", repository_.name,
                       url_encode(commit_.empty() ? repository_.revision : commit_), url_encode(name, "/"));
  }

  /// A busy server is asked again. One that cannot be reached is not, so that the cache takes over at once.
  Response head(const std::string& name) {
    for (Retries retries(options_, patience_);;) {
      Response response = client_.head(url_path(name));
      if (!is_passing_fault(response.status) || !retries.wait_after(response, {name})) return response;
    }
  }

  std::optional<RemoteFile> look_up(const std::string& name) {
    if (!commit_.empty() && cache_.known_absent(commit_, name)) return std::nullopt;
    const Response response = head(name);
    if (commit_.empty() && is_commit(response.header("x-repo-commit"))) commit_ = response.header("x-repo-commit");
    const std::string code = response.header("x-error-code");
    if (response.status == 404 && (code.empty() || code == "EntryNotFound")) {
      // A mirror's bare 404 is not remembered: it may have the file tomorrow.
      if (is_commit(response.header("x-repo-commit"))) cache_.remember_absent(commit_, name);
      return std::nullopt;
    }
    if (response.status >= 400) reject_response(response, subject(name));
    // Both become file names, so nothing but hex digits may pass.
    const std::string checksum = checksum_in(response);
    if (commit_.empty() || !(is_hex_digest(checksum, 40) || is_hex_digest(checksum, 64))) {
      fail(ErrorKind::network, "cannot reach the hub: the answer for {} has no commit or no checksum", subject(name));
    }
    return RemoteFile{name, url_path(name), checksum, size_in(response)};
  }

  void bring(const RemoteFile& file) {
    const std::string lock_path = cache_.lock(file.checksum);
    platform::make_parent_folders(lock_path);
    platform::File lock = platform::File::for_appending(lock_path);
    for (bool told = false; !lock.try_lock(); told = true) {
      if (!told && options_.on_notice) options_.on_notice("waiting for another download of " + file.name);
      wait_reporting(std::chrono::milliseconds(100), file.progress(0), options_);
    }
    download_blob(client_, file, cache_, options_);
    cache_.link(commit_, file.name, file.checksum);
  }

  const Repository& repository_;
  const Cache& cache_;
  const Options& options_;
  std::chrono::seconds patience_;
  HttpClient client_;
  std::string commit_;
};

}  // namespace

std::string download_from_hub(const Repository& repository, const Files& files, const Cache& cache,
                              const Options& options, bool has_copy) {
  RemoteSnapshot snapshot(repository, cache, options, has_copy ? std::chrono::seconds(0) : longest_wait);
  std::string folder = gather(snapshot, repository, files);
  if (snapshot.commit().empty()) snapshot.reject_missing("every file");
  // Last, so that a failed update leaves the revision at the older, complete commit.
  cache.remember_commit(repository.revision, snapshot.commit());
  return folder;
}

}  // namespace pumice::hub
