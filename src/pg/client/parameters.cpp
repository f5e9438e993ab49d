#include "walcat/pg/client/parameters.hpp"

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/shell.hpp"
#include "walcat/base/timeouts.hpp"
#include "walcat/pg/client/password.hpp"

namespace walcat::pg {
namespace {

Error command_error(std::string_view what) {
  return {ErrorKind::password_command, fmt::format("the command of --password-command {}", what)};
}

// Its standard error is discarded, because a trace or a message there may show the password.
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

}  // namespace

Keywords Parameters::for_connecting(Waiter& waiter) const {
  Keywords all = keywords;
  if (!password_command.empty())
    all.emplace_back("password", run_password_command(password_command, waiter));
  return all;
}

}  // namespace walcat::pg
