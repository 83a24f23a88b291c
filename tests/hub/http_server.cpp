#include "hub/http_server.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <sstream>
#include <stdexcept>
#include <utility>

namespace pumice::test {
namespace {

HttpRequest read_request(int connection) {
  std::string text;
  for (char letter = 0; !text.ends_with("\r\n\r\n") && ::recv(connection, &letter, 1, 0) == 1;) text += letter;
  const auto after = [&](const std::string& key) {
    const std::size_t at = text.find(key);
    return at == std::string::npos ? "" : text.substr(at + key.size(), text.find('\r', at) - at - key.size());
  };
  HttpRequest request{.authorization = after("Authorization: "), .offset = std::stoul("0" + after("Range: bytes="))};
  std::istringstream(text) >> request.method >> request.path;
  return request;
}

}  // namespace

HttpServer::HttpServer(Handler handler) : handler_(std::move(handler)), socket_(::socket(AF_INET, SOCK_STREAM, 0)) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t bytes = sizeof address;
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  if (::bind(socket_, generic, bytes) != 0 || ::getsockname(socket_, generic, &bytes) != 0) {
    throw std::runtime_error("cannot bind a loopback port");
  }
  url_ = "http://127.0.0.1:" + std::to_string(ntohs(address.sin_port));
  if (!handler_) return;
  ::listen(socket_, 8);
  thread_ = std::thread([this] {
    for (int connection = 0; (connection = ::accept(socket_, nullptr, nullptr)) >= 0; ::close(connection)) {
      answer(connection);
    }
  });
}

HttpServer::~HttpServer() {
  ::shutdown(socket_, SHUT_RDWR);
  if (thread_.joinable()) thread_.join();
  ::close(socket_);
}

std::vector<HttpRequest> HttpServer::take_requests() {
  const std::lock_guard lock(mutex_);
  return std::exchange(requests_, {});
}

void HttpServer::set_handler(Handler handler) {
  const std::lock_guard lock(mutex_);
  handler_ = std::move(handler);
}

void HttpServer::answer(int connection) {
  const HttpRequest request = read_request(connection);
  std::unique_lock lock(mutex_);
  requests_.push_back(request);
  const HttpReply reply = handler_(request);
  lock.unlock();
  std::ostringstream out;
  out << "HTTP/1.1 " << reply.status << " Status\r\nConnection: close\r\nContent-Length: " << reply.body.size();
  for (const auto& [name, value] : reply.headers) out << "\r\n" << name << ": " << value;
  out << "\r\n\r\n" << (request.method == "GET" ? reply.body.substr(0, reply.cut_after) : "");
  const std::string text = out.str();
  ::send(connection, text.data(), text.size(), MSG_NOSIGNAL);
}

}  // namespace pumice::test
