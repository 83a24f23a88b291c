#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace pumice::hub {

struct Response {
  long status = 0;
  std::map<std::string, std::string> headers;  ///< By lower-case name.

  /// Empty when absent.
  std::string header(const std::string& name) const;
  /// How long the server asks to be left alone, in Retry-After or the hub's RateLimit; else 0.
  std::chrono::seconds asked_wait() const;
};

/// Requests to one hub, over a connection that is kept open. A failure to get an answer is a `network` error.
/// The token goes only to the endpoint's own scheme, host and port, wherever a redirect leads.
class HttpClient {
 public:
  HttpClient(std::string endpoint, std::string token);

  /// Follows redirects, up to one that gives the size and checksum of the file behind it.
  Response head(const std::string& path);

  /// Gets the body of a successful answer piece by piece, and an empty piece about once a second while none comes.
  /// What it throws ends the transfer.
  using Receiver = std::function<void(const Response&, std::string_view)>;
  /// Asks for the bytes from `offset` on, and follows every redirect.
  Response get(const std::string& path, std::uint64_t offset, const Receiver& receive);

 private:
  Response follow(const std::string& path, std::uint64_t offset, const Receiver* receive);
  Response request(const std::string& url, std::uint64_t offset, const Receiver* receive);
  bool is_at_endpoint(const std::string& url) const;

  std::string endpoint_;
  std::string token_;
  std::unique_ptr<void, void (*)(void*)> curl_;
};

/// Percent-encodes all but letters, digits, "-._~" and the characters of `keep`.
std::string url_encode(std::string_view text, std::string_view keep = {});

}  // namespace pumice::hub
