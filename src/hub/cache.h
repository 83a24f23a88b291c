#pragma once

#include <string>

namespace pumice::hub {

/// One repository's part of the Hugging Face cache:
///
///     models--OWNER--NAME/blobs/CHECKSUM
///     models--OWNER--NAME/snapshots/COMMIT/FILE   a link to its blob, or else a copy
///     models--OWNER--NAME/refs/REVISION           holds the commit
///     models--OWNER--NAME/.no_exist/COMMIT/FILE   marks a file that the commit lacks
///     .locks/models--OWNER--NAME/CHECKSUM.lock
class Cache {
 public:
  Cache(const std::string& cache_folder, const std::string& repository);

  std::string snapshot(const std::string& commit) const { return folder_ + "/snapshots/" + commit; }
  std::string blob(const std::string& checksum) const { return folder_ + "/blobs/" + checksum; }
  std::string lock(const std::string& checksum) const { return locks_ + "/" + checksum + ".lock"; }

  bool has(const std::string& commit, const std::string& file) const;
  void link(const std::string& commit, const std::string& file, const std::string& checksum) const;

  /// Empty when the revision was never downloaded.
  std::string commit_of(const std::string& revision) const;
  bool known_absent(const std::string& commit, const std::string& file) const;
  /// These two do nothing in a read-only cache, which stays usable.
  void remember_commit(const std::string& revision, const std::string& commit) const;
  void remember_absent(const std::string& commit, const std::string& file) const;

 private:
  std::string folder_;
  std::string locks_;
};

}  // namespace pumice::hub
