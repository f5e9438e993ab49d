#include "walcat/base/descriptor.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>

#include <fmt/format.h>

#include "walcat/base/environment.hpp"
#include "walcat/base/error.hpp"

namespace walcat {

Descriptor::~Descriptor() {
  if (fd_ >= 0) ::close(fd_);
}

PipeEnds::PipeEnds(int flags) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC | flags) != 0)
    throw os_error(ErrorKind::refused, errno, "could not create a pipe");
  read_end = Descriptor{ends[0]};
  write_end = Descriptor{ends[1]};
}

Notifier::Notifier() : event_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!event_) throw os_error(ErrorKind::refused, errno, "could not create an event descriptor");
}

void Notifier::notify() const { ::eventfd_write(fd(), 1); }

void Notifier::clear() const {
  eventfd_t count = 0;
  ::eventfd_read(fd(), &count);
}

std::string scratch_folder() {
  const std::string_view folder = environment_variable("TMPDIR");
  return std::string{folder.empty() ? "/var/tmp" : folder};
}

Descriptor open_scratch_file() {
  std::string path = scratch_folder() + "/walcat.XXXXXX";
  Descriptor file{::mkostemp(path.data(), O_CLOEXEC)};
  if (file) ::unlink(path.c_str());
  return file;
}

bool write_all(const Descriptor& descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor.get(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

short readiness(int fd, short events) {
  pollfd status{.fd = fd, .events = events};
  while (::poll(&status, 1, 0) < 0 && errno == EINTR) {
  }
  return status.revents;
}

void reserve_standard_descriptors() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // open() returns the lowest free number, which is `fd`.
    if (::fcntl(fd, F_GETFD) < 0 && ::open("/dev/null", O_RDONLY) < 0) {
      throw os_error(ErrorKind::refused, errno, "could not open \"/dev/null\"");
    }
  }
}

void require_writable_stdout() {
  if ((::fcntl(STDOUT_FILENO, F_GETFL) & O_ACCMODE) == O_RDONLY) {
    throw Error{ErrorKind::refused, "standard output is closed, or not open for writing"};
  }
}

}  // namespace walcat
