#pragma once

#include <string>

#include <pumice/hub.h>

#include "hub/cache.h"
#include "hub/settings.h"

namespace pumice::hub {

/// The files of one commit, wherever they come from.
class Snapshot {
 public:
  virtual ~Snapshot() = default;

  /// Puts the file in `folder()`. False when there is no such file.
  virtual bool fetch(const std::string& file) = 0;
  /// Says whether there is such a file, without fetching it.
  virtual bool exists(const std::string& file) = 0;
  /// Throws the error for a required file that `fetch` did not find.
  [[noreturn]] virtual void reject_missing(const std::string& file) const = 0;
  virtual std::string folder() const = 0;
};

/// Fetches `files` from the repository's subfolder, and returns their folder.
std::string gather(Snapshot& snapshot, const Repository& repository, const Files& files);

/// `gather` from the hub. It is absent from a build without PUMICE_HUB.
/// With `has_copy`, it does not wait for a busy hub to say what is new.
std::string download_from_hub(const Repository& repository, const Files& files, const Cache& cache,
                              const Options& options, bool has_copy);

}  // namespace pumice::hub
