#include <csignal>
#include <cstdlib>

#include "walcat/app/actions.hpp"
#include "walcat/base/descriptor.hpp"
#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/signals.hpp"
#include "walcat/base/waiter.hpp"
#include "walcat/cli/command.hpp"
#include "walcat/report/advice.hpp"
#include "walcat/report/log.hpp"
#include "walcat/report/print.hpp"
#include "walcat/slots/actions.hpp"

namespace walcat {
namespace {

/// Reports the error, and returns the exit status unless a signal is the way to end.
int fail(const Error& error, std::optional<Waiter>& waiter) {
  const bool reader_gone = error.kind() == ErrorKind::reader_gone;
  if (waiter && (reader_gone || error.kind() == ErrorKind::interrupted)) {
    const int signal = reader_gone ? SIGPIPE : waiter->stop_signal();
    waiter.reset();  // The signal gets its old meaning back, which may be to ignore it.
    static_cast<void>(std::raise(signal));
  }
  report::log_error(error);
  return report::advise(error).exit_status;
}

int run(std::span<char* const> argv) {
  const std::string program = cli::program_name(argv);
  cli::ErrorStyle style = cli::guess_error_style(argv);
  report::set_up_log();
  report::format_log(style.log_format, program);
  std::optional<Waiter> waiter;
  std::optional<Error> failure;
  int status = EXIT_SUCCESS;
  try {
    reserve_standard_descriptors();
    block_signals_in_new_threads();
    const cli::Command command = cli::parse_command(argv, style);
    if (const auto* text = std::get_if<cli::PrintCommand>(&command)) {
      report::print(text->text);
    } else {
      const auto& work = std::get<cli::ServerCommand>(command);
      style.check = std::holds_alternative<cli::CheckAction>(work.action);
      style.log_format = work.log_format;
      report::format_log(style.log_format, program);
      if (work.verbose) report::be_verbose();
      status = app::perform(work, program, waiter.emplace());
    }
  } catch (const Error& error) {
    failure = error;
    report::format_log(style.log_format, program);  // An options file may have chosen another.
  }

  const bool stopped = waiter && waiter->stop_requested();
  if (failure) status = fail(*failure, waiter);
  if (failure && style.check) status = slots::check_unknown(failure->what(), style.json_result);
  // A stop may have left a thread behind in a call, which must not see the globals destroyed.
  if (stopped) std::quick_exit(status);
  return status;
}

}  // namespace
}  // namespace walcat

int main(int argc, char** argv) {
  try {
    return walcat::run({argv, static_cast<std::size_t>(argc)});
  } catch (const std::exception& error) {
    walcat::log::write(walcat::log::Level::error, error.what());
    return walcat::exit_error;
  }
}
