#include "hub/blob.h"

#include <openssl/evp.h>

#include <array>
#include <utility>

#include "core/check.h"
#include "core/platform/file.h"
#include "hub/partial_blob.h"
#include "hub/retry.h"

namespace pumice::hub {
namespace {

/// Whether the file has this SHA-256, or this git blob id.
bool matches_checksum(const std::string& path, const std::string& checksum) {
  platform::File file = platform::File::for_reading(path);
  const bool is_git = checksum.size() == 40;
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> hash(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (!hash || EVP_DigestInit_ex(hash.get(), is_git ? EVP_sha1() : EVP_sha256(), nullptr) != 1) {
    fail(ErrorKind::unsupported, "{}: OpenSSL cannot compute the checksum", path);
  }
  std::string piece = is_git ? fmt::format("blob {}{}", file.size(), '\0') : "";
  do {
    EVP_DigestUpdate(hash.get(), piece.data(), piece.size());
    piece.clear();
    file.read_up_to(piece, std::size_t{1} << 20);
  } while (!piece.empty());
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned bytes = 0;
  EVP_DigestFinal_ex(hash.get(), digest.data(), &bytes);
  std::string hex;
  for (unsigned i = 0; i < bytes; ++i) hex += fmt::format("{:02x}", digest[i]);
  return hex == checksum;
}

class BlobTransfer {
 public:
  BlobTransfer(HttpClient& client, const RemoteFile& file, const std::string& path, const Options& options)
      : client_(client), file_(file), options_(options), partial_(platform::File::for_appending(path)) {
    done_ = partial_.size();
    if (!file.bytes || done_ > *file.bytes) restart();
  }

  void finish() {
    const bool resumed = done_ > 0;
    bool intact = fill_and_check();
    if (!intact && resumed) intact = fill_and_check();  // the old part may have been the damaged one
    if (!intact) {
      fail(ErrorKind::invalid_file, "{}: the download does not match its checksum, {}", file_.name, file_.checksum);
    }
    partial_.sync();
  }

 private:
  void restart() {
    partial_.truncate(0);
    done_ = 0;
  }

  bool fill_and_check() {
    fill();
    if (matches_checksum(partial_.path(), file_.checksum)) return true;
    restart();
    return false;
  }

  /// Goes on for as long as attempts get further.
  void fill() {
    std::uint64_t furthest = done_;
    Retries retries(options_, longest_wait);
    while (done_ != file_.bytes) {
      Response response;
      try {
        response = request_rest();
        if (is_passing_fault(response.status)) reject_response(response, file_.name);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::network) throw;
        if (done_ > furthest) {
          furthest = done_;
          retries.reset();
        } else if (!retries.wait_after(response, file_.progress(done_))) {
          throw;
        }
        continue;
      }
      if (response.status / 100 != 2) reject_response(response, file_.name);
      return;
    }
  }

  Response request_rest() {
    if (!file_.bytes) restart();
    bool started = false;
    Response answer = client_.get(file_.url_path, done_, [&](const Response& response, std::string_view piece) {
      if (!piece.empty() && !std::exchange(started, true) && response.status != 206) restart();  // it ignored the range
      if (file_.bytes && piece.size() > *file_.bytes - done_) {
        restart();
        fail(ErrorKind::invalid_file, "{}: the download is longer than the stated {} bytes", file_.name, *file_.bytes);
      }
      partial_.write(piece);
      done_ += piece.size();
      report_progress(file_.progress(done_), options_);
    });
    if (answer.status / 100 == 2 && done_ < file_.bytes) {
      fail(ErrorKind::network, "cannot reach the hub: {} broke off after {} bytes", file_.name, done_);
    }
    return answer;
  }

  HttpClient& client_;
  const RemoteFile& file_;
  const Options& options_;
  platform::File partial_;
  std::uint64_t done_ = 0;
};

}  // namespace

void download_blob(HttpClient& client, const RemoteFile& file, const Cache& cache, const Options& options) {
  const std::string blob = cache.blob(file.checksum);
  if (platform::is_file(blob)) return;
  platform::make_parent_folders(blob);
  const PartialBlob partial(blob);
  try {
    BlobTransfer(client, file, partial.path(), options).finish();
    partial.publish();
  } catch (const Error& error) {
    // Another download may have finished first, and removed our file.
    if (error.kind() == ErrorKind::cancelled || !platform::is_file(blob)) throw;
  }
}

}  // namespace pumice::hub
