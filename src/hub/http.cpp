#include "hub/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>
#include <exception>
#include <utility>

#include "core/check.h"
#include "core/platform/system.h"
#include "core/utf8.h"

namespace pumice::hub {
namespace {

constexpr int max_redirects = 10;

/// "scheme://host:port", as libcurl reads the URL, with no password. Empty unless it is HTTP or HTTPS.
std::string origin_of(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return {};
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, CURLU_DEFAULT_PORT);
    const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
    return lower_case(text != nullptr ? text : "");
  };
  const std::string scheme = part(CURLUPART_SCHEME);
  if (scheme != "http" && scheme != "https") return {};
  return fmt::format("{}://{}:{}", scheme, part(CURLUPART_HOST), part(CURLUPART_PORT));
}

long timeout_seconds(const char* variable) {
  const long seconds = std::strtol(platform::environment({variable}).c_str(), nullptr, 10);
  return seconds > 0 ? seconds : 10;
}

/// The callbacks of one request. An exception waits in `error` until libcurl has returned.
struct Exchange {
  Response response;
  const HttpClient::Receiver* receive = nullptr;
  std::exception_ptr error;

  template <class Step>
  bool succeeds(const Step& step) {
    try {
      step();
    } catch (...) {
      error = std::current_exception();
    }
    return !error;
  }

  void add_header(std::string_view line) {
    if (line.starts_with("HTTP/")) {  // a proxy's answer may come first
      response = {.status = std::strtol(std::string(line.substr(line.find(' ') + 1)).c_str(), nullptr, 10)};
    } else if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
      std::string_view value = line.substr(0, line.find_last_not_of(" \t\r\n") + 1).substr(colon + 1);
      value.remove_prefix(std::min(value.find_first_not_of(" \t"), value.size()));
      response.headers[lower_case(std::string(line.substr(0, colon)))] = value;
    }
  }

  static std::size_t on_header(char* data, std::size_t, std::size_t bytes, void* self) {
    auto& exchange = *static_cast<Exchange*>(self);
    return exchange.succeeds([&] { exchange.add_header({data, bytes}); }) ? bytes : 0;
  }

  static std::size_t on_body(char* data, std::size_t, std::size_t bytes, void* self) {
    auto& exchange = *static_cast<Exchange*>(self);
    if (exchange.receive == nullptr || exchange.response.status / 100 != 2) return bytes;
    return exchange.succeeds([&] { (*exchange.receive)(exchange.response, {data, bytes}); }) ? bytes : 0;
  }

  static int on_tick(void* self, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    auto& exchange = *static_cast<Exchange*>(self);
    if (exchange.receive == nullptr || exchange.error) return 0;
    return exchange.succeeds([&] { (*exchange.receive)(exchange.response, {}); }) ? 0 : 1;
  }
};

CURL* new_curl_handle() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  CURL* const curl = started == CURLE_OK ? curl_easy_init() : nullptr;
  if (curl == nullptr) fail(ErrorKind::network, "cannot reach the hub: libcurl does not start");
  return curl;
}

void set_common_options(CURL* curl, long timeout) {
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "pumice");
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 512L << 10);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, timeout);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, timeout);
  const std::string bundle = platform::environment({"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"});
  const std::string certificates = platform::environment({"SSL_CERT_DIR"});
  if (!bundle.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, bundle.c_str());
  if (!certificates.empty()) curl_easy_setopt(curl, CURLOPT_CAPATH, certificates.c_str());
}

}  // namespace

std::string Response::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

std::chrono::seconds Response::asked_wait() const {
  const std::string after = header("retry-after"), limit = header("ratelimit");
  std::int64_t seconds = 0;
  if (const std::time_t date = curl_getdate(after.c_str(), nullptr); date > 0 && after.find(' ') != std::string::npos) {
    seconds = date - std::time(nullptr);
  } else if (!after.empty()) {
    seconds = std::strtoll(after.c_str(), nullptr, 10);
  } else if (const std::size_t at = limit.find(";r=0;t="); status == 429 && at != std::string::npos) {
    seconds = std::strtoll(&limit[at + 7], nullptr, 10);  // "resolvers";r=0;t=55 has no request left for 55 s
  }
  return std::chrono::seconds(std::max<std::int64_t>(seconds, 0));
}

HttpClient::HttpClient(std::string endpoint, std::string token)
    : endpoint_(std::move(endpoint)), token_(std::move(token)), curl_(new_curl_handle(), curl_easy_cleanup) {
  PUMICE_CHECK(!origin_of(endpoint_).empty(), "the hub's endpoint (HF_ENDPOINT) must be an http:// or https:// URL");
}

Response HttpClient::head(const std::string& path) { return follow(path, 0, nullptr); }

Response HttpClient::get(const std::string& path, std::uint64_t offset, const Receiver& receive) {
  return follow(path, offset, &receive);
}

bool HttpClient::is_at_endpoint(const std::string& url) const { return origin_of(url) == origin_of(endpoint_); }

Response HttpClient::follow(const std::string& path, std::uint64_t offset, const Receiver* receive) {
  std::string url = endpoint_ + path;
  std::map<std::string, std::string> from_hub;  // the storage behind a redirect does not repeat these
  for (int redirects = 0; redirects <= max_redirects; ++redirects) {
    Response response = request(url, offset, receive);
    for (const char* name : {"x-repo-commit", "x-linked-etag"}) {
      if (response.headers.contains(name)) from_hub.try_emplace(name, response.headers[name]);
    }
    response.headers.insert(from_hub.begin(), from_hub.end());
    char* next = nullptr;
    curl_easy_getinfo(curl_.get(), CURLINFO_REDIRECT_URL, &next);
    if (next == nullptr) return response;
    url = next;
    // A mirror may send us on to the hub itself, with nothing about the file.
    const bool describes_file = !response.header("x-linked-etag").empty() && !response.header("x-linked-size").empty();
    if (receive == nullptr && describes_file) return response;
    if (origin_of(url).empty())
      fail(ErrorKind::network, "cannot reach the hub: it redirects to a URL that is not HTTP");
  }
  fail(ErrorKind::network, "cannot reach the hub: more than {} redirects", max_redirects);
}

Response HttpClient::request(const std::string& url, std::uint64_t offset, const Receiver* receive) {
  CURL* const curl = curl_.get();
  const bool sends_token = !token_.empty() && is_at_endpoint(url);
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
      sends_token ? curl_slist_append(nullptr, ("Authorization: Bearer " + token_).c_str()) : nullptr,
      curl_slist_free_all);
  Exchange exchange{.receive = receive};
  std::array<char, CURL_ERROR_SIZE> cause{};

  set_common_options(curl, timeout_seconds(receive != nullptr ? "HF_HUB_DOWNLOAD_TIMEOUT" : "HF_HUB_ETAG_TIMEOUT"));
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, receive != nullptr ? CURLOPT_HTTPGET : CURLOPT_NOBODY, 1L);
  curl_easy_setopt(curl, CURLOPT_RANGE, offset > 0 ? fmt::format("{}-", offset).c_str() : nullptr);
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause.data());
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, Exchange::on_header);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Exchange::on_body);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, Exchange::on_tick);
  for (const CURLoption option : {CURLOPT_HEADERDATA, CURLOPT_WRITEDATA, CURLOPT_XFERINFODATA}) {
    curl_easy_setopt(curl, option, &exchange);
  }
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  const CURLcode code = curl_easy_perform(curl);
  // The handle outlives what these point to.
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 1L);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, nullptr);

  if (exchange.error) std::rethrow_exception(exchange.error);
  if (code != CURLE_OK) {
    fail(ErrorKind::network, "cannot reach the hub at {}: {}", origin_of(url),
         cause[0] != '\0' ? cause.data() : curl_easy_strerror(code));
  }
  return exchange.response;
}

std::string url_encode(std::string_view text, std::string_view keep) {
  std::string encoded;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool plain = (byte < 128 && std::isalnum(byte) != 0) ||
                       std::string_view("-._~").find(letter) != std::string_view::npos ||
                       keep.find(letter) != std::string_view::npos;
    encoded += plain ? std::string(1, letter) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

}  // namespace pumice::hub
