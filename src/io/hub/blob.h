#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include <pumice/hub.h>

#include "io/hub/cache.h"
#include "io/hub/http.h"

namespace pumice::hub {

inline constexpr int max_fruitless_attempts = 3;
/// The wait grows by this with each of them.
inline constexpr std::chrono::milliseconds retry_delay{500};

/// Whether a request that got this status is worth making again.
constexpr bool is_passing_fault(long status) { return status == 408 || status == 429 || status >= 500; }

/// What the hub says of a file.
struct RemoteFile {
  std::string name;
  std::string url_path;
  std::string checksum;  ///< SHA-256 for a large file; else git's SHA-1 of the blob.
  std::optional<std::uint64_t> bytes;
};

/// Puts the file's blob in the cache, unless it is there. The caller holds its lock.
/// It resumes a partial download, retries a broken one, and keeps only what matches the checksum.
void download_blob(HttpClient& client, const RemoteFile& file, const Cache& cache, const Options& options);

/// Calls `on_progress`, and throws `cancelled` if that says so.
void report_progress(const RemoteFile& file, std::uint64_t done_bytes, const Options& options);

/// Throws the `network` error for an answer that is not a success.
[[noreturn]] void reject_response(const Response& response, const std::string& subject);

}  // namespace pumice::hub
