#pragma once

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>

#include "support/process.hpp"

namespace walcat::test {

/// A value for TZ in which it is about noon, so that no line is of another day.
inline std::string zone_at_noon() {
  return fmt::format("NOON{}", (std::time(nullptr) / 3600 % 24) - 12);
}

/// A pseudo-terminal.
class Terminal {
 public:
  explicit Terminal(unsigned short columns = 80)
      : master_(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)), name_(::ptsname(master_.get())) {
    ::unlockpt(master_.get());
    slave_ = Descriptor{::open(name_.c_str(), O_RDWR | O_NOCTTY | O_CLOEXEC)};
    const winsize size{.ws_row = 24, .ws_col = columns};
    ::ioctl(fd(), TIOCSWINSZ, &size);
  }

  int fd() const { return slave_.get(); }
  /// Makes it the controlling terminal of the process, but none of its standard descriptors.
  Launch controlling(Launch how) const {
    how.prepare = [this] { ::open(name_.c_str(), O_RDWR); };
    return how;
  }
  Launch as_stderr(Launch how) const {
    how.environment["TERM"] = "xterm";
    how.prepare = [this] { ::dup2(fd(), STDERR_FILENO); };
    return how;
  }

  std::string shown(std::size_t size, Duration limit = patience) const {
    return read_from(master_.get(), size, limit);
  }
  void type(std::string_view text) const {
    if (::write(master_.get(), text.data(), text.size()) <= 0)
      throw std::runtime_error{"cannot type"};
  }
  bool echoes() const {
    termios mode{};
    ::tcgetattr(fd(), &mode);
    return (mode.c_lflag & tcflag_t{ECHO}) != 0;
  }

 private:
  Descriptor master_;
  std::string name_;
  Descriptor slave_;
};

}  // namespace walcat::test
