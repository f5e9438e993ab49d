#include "walcat/pg/client/password.hpp"

#include <fcntl.h>
#include <termios.h>
#include <unistd.h>

#include <string_view>

#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/owned.hpp"

namespace walcat::pg {
namespace {

// A byte at a time, to leave the rest of a shared stdin to its next reader.
std::optional<std::string> read_line(int input, Waiter& waiter) {
  std::string line;
  for (char byte = 0; byte != '\n'; line += byte) {
    waiter.await({.fd = input});
    if (::read(input, &byte, 1) != 1) break;
    if (line.size() > longest_password)
      throw Error{ErrorKind::refused, "the password has more than 64 kB"};
  }
  if (line.empty()) return std::nullopt;
  line.erase(line.find_last_not_of("\r\n") + 1);
  return line;
}

}  // namespace

std::optional<std::string> ask_password(Waiter& waiter, bool logs_json) {
  const Descriptor terminal{::open("/dev/tty", O_RDWR | O_CLOEXEC)};
  const int input = terminal ? terminal.get() : STDIN_FILENO;
  int output = terminal ? terminal.get() : STDERR_FILENO;
  if (!terminal && logs_json) {
    log::info("reading the password from standard input");
    output = -1;
  }
  const auto say = [&](std::string_view text) {
    [[maybe_unused]] const auto written = ::write(output, text.data(), text.size());
  };

  termios saved{};
  const bool is_terminal = ::tcgetattr(input, &saved) == 0;
  termios silent = saved;
  silent.c_lflag &= ~tcflag_t{ECHO};
  if (is_terminal) ::tcsetattr(input, TCSAFLUSH, &silent);
  const OnExit restore{[&] {
    if (is_terminal) ::tcsetattr(input, TCSAFLUSH, &saved);
    say("\n");
  }};
  say("Password: ");
  return read_line(input, waiter);
}

}  // namespace walcat::pg
