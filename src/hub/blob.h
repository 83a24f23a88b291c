#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <pumice/hub.h>

#include "hub/cache.h"
#include "hub/http.h"

namespace pumice::hub {

/// What the hub says of a file.
struct RemoteFile {
  std::string name;
  std::string url_path;
  std::string checksum;  ///< SHA-256 for a large file; else git's SHA-1 of the blob.
  std::optional<std::uint64_t> bytes;

  Progress progress(std::uint64_t done_bytes) const { return {name, done_bytes, bytes.value_or(0)}; }
};

/// Puts the file's blob in the cache, unless it is there. It is safe beside another download of the same blob.
/// It resumes a partial download, retries a broken one, and keeps only what matches the checksum.
void download_blob(HttpClient& client, const RemoteFile& file, const Cache& cache, const Options& options);

}  // namespace pumice::hub
