#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace pumice::test {

struct HttpRequest {
  std::string method;
  std::string path;
  std::string authorization;
  std::size_t offset = 0;  ///< From its Range header.
};

struct HttpReply {
  int status = 200;
  std::map<std::string, std::string> headers = {};
  std::string body = {};
  std::size_t cut_after = std::string::npos;  ///< The connection closes after this much of the body.
};

/// Serves one request at a time on a free loopback port.
class HttpServer {
 public:
  using Handler = std::function<HttpReply(const HttpRequest&)>;
  /// With no handler it holds the port and refuses connections.
  explicit HttpServer(Handler handler);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  const std::string& url() const { return url_; }
  /// Those since the last call.
  std::vector<HttpRequest> take_requests();
  void set_handler(Handler handler);

 private:
  void answer(int connection);

  std::mutex mutex_;
  Handler handler_;
  std::vector<HttpRequest> requests_;
  int socket_;
  std::string url_;
  std::thread thread_;
};

}  // namespace pumice::test
