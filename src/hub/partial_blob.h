#pragma once

#include <string>

namespace pumice::hub {

/// The file that one download fills. On Lustre and some NFS every lock succeeds, so it has a name of its own:
///
///     BLOB.pumice-RANDOM.incomplete   is being written, or its process was killed; no other download writes to it
///     BLOB.incomplete                 was left for whichever download renames it first
class PartialBlob {
 public:
  /// Starts with what earlier downloads got, if anything.
  explicit PartialBlob(std::string blob);
  PartialBlob(const PartialBlob&) = delete;
  PartialBlob& operator=(const PartialBlob&) = delete;
  /// Leaves an unfinished file for the next download; or, once the blob is there, removes every partial one.
  ~PartialBlob();

  const std::string& path() const { return path_; }
  /// Makes it the blob.
  void publish() const;

 private:
  std::string blob_, path_;
};

}  // namespace pumice::hub
