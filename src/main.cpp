#include <csignal>
#include <cstdio>
#include <cstdlib>

#include <spdlog/spdlog.h>

#include "walcat/base/descriptor.hpp"
#include "walcat/base/error.hpp"
#include "walcat/base/waiter.hpp"
#include "walcat/cli/command.hpp"
#include "walcat/pg/connector.hpp"
#include "walcat/pg/slot_actions.hpp"
#include "walcat/report/log.hpp"
#include "walcat/stream/streamer.hpp"

namespace walcat {
namespace {

void print(const cli::PrintCommand& command) {
  if (std::fputs(command.text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
    throw os_error(ErrorKind::refused, errno, "could not write to standard output");
  }
}

void act(const cli::SlotCommand& command, std::string_view program, Waiter& waiter) {
  if (command.verbose) report::be_verbose();
  pg::Connector connector{command.connection, program, waiter};
  stream::Preparation preparation{command.output, command.stream && command.stream->exactly_once};
  // First, so that an unusable output leaves no new slot behind.
  std::optional<stream::Streamer> streamer;
  if (command.stream)
    streamer.emplace(command.slot, *command.stream, preparation, connector, waiter);

  stream::Link link = stream::open_link(connector);
  if (command.drop) pg::drop_slot(link.connection, command.slot);
  if (command.create) {
    preparation.before_creating(link.connection, command.slot, *command.create);
    pg::create_slot(link.connection, command.slot, *command.create);
    if (streamer) link.system = pg::identify_system(link.connection);  // The WAL has grown.
  }
  if (streamer) streamer->run(std::move(link));
}

/// Reports the error, and returns the exit status unless a signal is the way to end.
int fail(const Error& error, std::optional<Waiter>& waiter) {
  const bool reader_gone = error.kind() == ErrorKind::reader_gone;
  if (waiter && (reader_gone || error.kind() == ErrorKind::interrupted)) {
    const int signal = reader_gone ? SIGPIPE : waiter->stop_signal();
    waiter.reset();  // The signal gets its old meaning back, which may be to ignore it.
    static_cast<void>(std::raise(signal));
  }
  report::log_error(error);
  return advise(error).exit_status;
}

int run(std::span<char* const> argv) {
  const std::string program = cli::program_name(argv);
  report::set_up_log(program);
  std::optional<Waiter> waiter;
  std::optional<Error> failure;
  try {
    reserve_standard_descriptors();
    const cli::Command command = cli::parse_command(argv);
    if (const auto* text = std::get_if<cli::PrintCommand>(&command)) {
      print(*text);
    } else {
      act(std::get<cli::SlotCommand>(command), program, waiter.emplace());
    }
  } catch (const Error& error) {
    failure = error;
  }

  const bool stopped = waiter && waiter->stop_requested();
  const int status = failure ? fail(*failure, waiter) : EXIT_SUCCESS;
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
    spdlog::error("{}", error.what());
    return walcat::exit_error;
  }
}
