#include "io/hub/blob.h"

#include <fcntl.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <thread>
#include <utility>

#include "core/check.h"
#include "io/file.h"

namespace pumice::hub {
namespace {

/// Whether the file has this SHA-256, or this git blob id.
bool matches_checksum(const std::string& path, const std::string& checksum) {
  io::File file = io::File::for_reading(path);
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
      : client_(client), file_(file), options_(options), partial_(path, O_WRONLY | O_CREAT | O_APPEND) {
    done_ = partial_.size();
    if (!file.bytes || done_ > *file.bytes) restart();
  }

  void finish_as(const std::string& blob) {
    const bool resumed = done_ > 0;
    bool intact = fill_and_check();
    if (!intact && resumed) intact = fill_and_check();  // the old part may have been the damaged one
    if (!intact) {
      std::remove(partial_.path().c_str());
      fail(ErrorKind::invalid_file, "{}: the download does not match its checksum, {}", file_.name, file_.checksum);
    }
    partial_.sync();
    if (std::rename(partial_.path().c_str(), blob.c_str()) != 0) partial_.fail_to("rename");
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
    for (int fruitless = 0; done_ != file_.bytes;) {
      Response response;
      try {
        response = request_rest();
        if (is_passing_fault(response.status)) reject_response(response, file_.name);
      } catch (const Error& error) {
        fruitless = done_ > furthest ? 0 : fruitless + 1;
        furthest = std::max(furthest, done_);
        if (error.kind() != ErrorKind::network || fruitless == max_fruitless_attempts) throw;
        std::this_thread::sleep_for(retry_delay * fruitless);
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
      report_progress(file_, done_, options_);
    });
    if (answer.status / 100 == 2 && done_ < file_.bytes) {
      fail(ErrorKind::network, "cannot reach the hub: {} broke off after {} bytes", file_.name, done_);
    }
    return answer;
  }

  HttpClient& client_;
  const RemoteFile& file_;
  const Options& options_;
  io::File partial_;
  std::uint64_t done_ = 0;
};

}  // namespace

void download_blob(HttpClient& client, const RemoteFile& file, const Cache& cache, const Options& options) {
  const std::string blob = cache.blob(file.checksum);
  if (io::is_file(blob)) return;
  io::make_parent_folders(blob);
  BlobTransfer(client, file, blob + ".incomplete", options).finish_as(blob);
}

void report_progress(const RemoteFile& file, std::uint64_t done_bytes, const Options& options) {
  if (options.on_progress && !options.on_progress({file.name, done_bytes, file.bytes.value_or(0)})) {
    fail(ErrorKind::cancelled, "the download of {} was cancelled", file.name);
  }
}

void reject_response(const Response& response, const std::string& subject) {
  const std::string message = response.header("x-error-message");
  const std::string detail = fmt::format("HTTP {}{}{:.200}", response.status, message.empty() ? "" : ": ", message);
  if (is_passing_fault(response.status)) fail(ErrorKind::network, "cannot reach the hub for {} ({})", subject, detail);
  const bool needs_rights = response.status == 401 || response.status == 403;
  fail(ErrorKind::network, "the hub refused {} ({}){}", subject, detail,
       needs_rights ? ": check the name, and set HF_TOKEN if it is private or gated" : "");
}

}  // namespace pumice::hub
