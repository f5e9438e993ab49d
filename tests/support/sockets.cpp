#include "support/sockets.hpp"

#include <arpa/inet.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <bit>
#include <stdexcept>

#include "support/cluster.hpp"

namespace walcat::test {
namespace {

sockaddr socket_address(const std::string& address) {
  sockaddr_in result{.sin_family = AF_INET, .sin_port = htons(test_port)};
  ::inet_pton(AF_INET, address.c_str(), &result.sin_addr);
  return std::bit_cast<sockaddr>(result);
}

Descriptor tcp_socket() { return Descriptor{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)}; }

}  // namespace

Descriptor listen_on(const std::string& address) {
  Descriptor socket = tcp_socket();
  const int on = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  const sockaddr where = socket_address(address);
  if (::bind(socket.get(), &where, sizeof where) != 0 || ::listen(socket.get(), 16) != 0) {
    throw std::runtime_error{"cannot listen on " + address};
  }
  return socket;
}

Descriptor connect_to(const std::string& address) {
  Descriptor socket = tcp_socket();
  const sockaddr where = socket_address(address);
  return ::connect(socket.get(), &where, sizeof where) == 0 ? std::move(socket) : Descriptor{};
}

bool send_all(int socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0) return false;
    bytes.remove_prefix(static_cast<std::size_t>(sent));
  }
  return true;
}

void deafen(int socket) {
  // Otherwise the socket would not hear the acknowledgement, and would keep on talking.
  await([&] {
    int unacknowledged = 0;
    return ::ioctl(socket, TIOCOUTQ, &unacknowledged) != 0 || unacknowledged == 0;
  });
  // No packet arrives with such a time to live. A socket filter would need privileges.
  const int highest = 255;
  if (::setsockopt(socket, IPPROTO_IP, IP_MINTTL, &highest, sizeof highest) != 0)
    throw std::runtime_error{"cannot set IP_MINTTL"};
}

}  // namespace walcat::test
