#include "walcat/pg/client/password.hpp"

#include <fcntl.h>
#include <termios.h>
#include <unistd.h>

#include <string_view>

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/owned.hpp"
#include "walcat/base/shell.hpp"
#include "walcat/base/timeouts.hpp"

namespace walcat::pg {
namespace {

/// The server's own limit for an authentication token.
constexpr std::size_t longest_password = 65535;

Error command_error(std::string_view what) {
  return {ErrorKind::password_command, fmt::format("the command of --password-command {}", what)};
}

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

// The command's stderr is discarded, because a trace or a message there may show the password.
std::string run_password_command(const std::string& command, Waiter& waiter) {
  std::string output;
  const auto keep = [&](std::string_view bytes) {
    output += bytes;
    if (const auto end = output.find('\n'); end != std::string::npos) output.resize(end + 1);
    if (output.size() > longest_password) throw command_error("printed a line of more than 64 kB");
  };
  std::string failure;
  try {
    failure = run_shell({.child = {.command = command},
                         .timeout = timeouts::scaled(timeouts::password_command),
                         .captured = &Child::Settings::output,
                         .reader = keep},
                        waiter);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::refused) throw;
    failure = fmt::format("did not start ({})", error.what());
  }
  if (!failure.empty()) throw command_error(failure);
  output.erase(output.find_last_not_of("\r\n") + 1);
  if (output.empty()) throw command_error("printed no password in its first line");
  return output;
}

}  // namespace walcat::pg
