#pragma once

#include <poll.h>
#include <sys/socket.h>

#include <regex>
#include <thread>

#include "support/cluster.hpp"
#include "support/sockets.hpp"

namespace walcat::test {

/// A web server that keeps each request, and answers that it has no content.
class Webhook {
 public:
  std::string address() const { return fmt::format("{}:{}", host_, test_port); }
  /// All so far, with their headers.
  std::string requests() const { return read_file(folder_ / "requests"); }

 private:
  static bool is_whole(const std::string& request) {
    std::smatch length;
    const auto end_of_head = request.find("\r\n\r\n");
    return end_of_head != std::string::npos &&
           std::regex_search(request, length, std::regex{"Content-Length: (\\d+)"}) &&
           request.size() >= end_of_head + 4 + std::stoul(length[1]);
  }

  void serve(const std::stop_token& stop) const {
    while (!stop.stop_requested()) {
      pollfd waiting{.fd = listener_.get(), .events = POLLIN};
      if (::poll(&waiting, 1, 20) != 1) continue;
      const Descriptor client{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)};
      std::string request;
      while (!is_whole(request) && !stop.stop_requested())
        request += read_from(client.get(), std::string::npos, 20ms);
      append_file(folder_ / "requests", request);
      send_all(client.get(), "HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n");
    }
  }

  TempDir folder_;
  std::string host_ = fresh_address();
  Descriptor listener_ = listen_on(host_);
  std::jthread thread_{[this](const std::stop_token& stop) { serve(stop); }};
};

}  // namespace walcat::test
