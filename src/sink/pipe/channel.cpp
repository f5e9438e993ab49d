#include "walcat/sink/pipe/channel.hpp"

#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "walcat/base/file_system.hpp"

namespace walcat::sink {

void Channel::open() {
  const int fd = path_ == "-" ? ::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                              : ::open(path_.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC);
  if (fd < 0 && errno != ENXIO) throw open_error(errno, path_);
  end_ = Descriptor{fd};
  is_socket_ = file_type(path_) == S_IFSOCK;
}

std::size_t Channel::room(std::size_t wanted) const {
  // A Unix socket takes this much whole or not at all, as a pipe does with PIPE_BUF.
  if (is_socket_) return std::size_t{32} << 10U;
  if (wanted > PIPE_BUF && unread() == 0)
    return static_cast<std::size_t>(std::max(::fcntl(fd(), F_GETPIPE_SZ), PIPE_BUF));
  return (readiness() & POLLOUT) != 0 ? PIPE_BUF : 0;
}

std::size_t Channel::write(std::string_view bytes) const {
  const ssize_t written = is_socket_ ? ::send(fd(), bytes.data(), bytes.size(), MSG_DONTWAIT)
                                     : ::write(fd(), bytes.data(), bytes.size());
  if (written >= 0) return static_cast<std::size_t>(written);
  if (errno == EAGAIN || errno == EINTR) return 0;
  throw write_error(errno == ECONNRESET ? EPIPE : errno, bytes.size(), path_);
}

void Channel::grow(std::size_t size) const {
  const auto more = static_cast<int>(std::min<std::size_t>(size, INT_MAX / 4)) + PIPE_BUF;
  if (is_socket_) {
    const int most = INT_MAX / 2;  // The system cuts it down to its own limit.
    ::setsockopt(fd(), SOL_SOCKET, SO_SNDBUF, &most, sizeof most);
  } else {
    ::fcntl(fd(), F_SETPIPE_SZ, ::fcntl(fd(), F_GETPIPE_SZ) + more);
  }
}

std::size_t Channel::unread() const {
  int size = 0;
  if (::ioctl(fd(), is_socket_ ? SIOCOUTQ : FIONREAD, &size) != 0)
    throw write_error(errno, 0, path_);
  return static_cast<std::size_t>(size);
}

void Channel::require_reader(std::size_t unwritten) const {
  if ((readiness() & (POLLERR | POLLHUP)) != 0) throw write_error(EPIPE, unwritten, path_);
}

short Channel::readiness() const {
  pollfd status{.fd = fd(), .events = POLLOUT};
  while (::poll(&status, 1, 0) < 0 && errno == EINTR) {
  }
  return status.revents;
}

}  // namespace walcat::sink
