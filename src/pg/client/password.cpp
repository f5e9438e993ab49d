#include "walcat/pg/client/password.hpp"

#include <fcntl.h>
#include <termios.h>
#include <unistd.h>

#include <string_view>

#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"

namespace walcat::pg {
namespace {

/// Shows the prompt, unless `output` is -1, and hides typing for as long as it lives.
class QuietPrompt {
 public:
  QuietPrompt(int input, int output)
      : input_(input), output_(output), is_terminal_(::tcgetattr(input, &saved_) == 0) {
    if (is_terminal_) {
      termios silent = saved_;
      silent.c_lflag &= ~tcflag_t{ECHO};
      ::tcsetattr(input_, TCSAFLUSH, &silent);
    }
    say("Password: ");
  }
  QuietPrompt(const QuietPrompt&) = delete;
  QuietPrompt& operator=(const QuietPrompt&) = delete;
  ~QuietPrompt() {
    if (is_terminal_) ::tcsetattr(input_, TCSAFLUSH, &saved_);
    say("\n");
  }

 private:
  void say(std::string_view text) const {
    [[maybe_unused]] const auto written = ::write(output_, text.data(), text.size());
  }

  int input_;
  int output_;
  termios saved_{};
  bool is_terminal_;
};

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
  const QuietPrompt prompt{input, output};
  return read_line(input, waiter);
}

}  // namespace walcat::pg
