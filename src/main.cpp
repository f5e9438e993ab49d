#include <csignal>
#include <cstdlib>

#include "walcat/base/descriptor.hpp"
#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/waiter.hpp"
#include "walcat/cli/command.hpp"
#include "walcat/pg/connector.hpp"
#include "walcat/pg/slot_actions.hpp"
#include "walcat/report/log.hpp"
#include "walcat/report/print.hpp"
#include "walcat/slots/actions.hpp"
#include "walcat/stream/job.hpp"
#include "walcat/stream/link.hpp"

namespace walcat {
namespace {

int perform(const cli::DropAction& action, pg::Connector& connector) {
  if (!action.settings.force) {
    try {
      stream::Link link = stream::open_link(connector);
      pg::drop_slot(link.connection, action.slot, action.settings.if_exists);
      return EXIT_SUCCESS;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::pooler) throw;
    }
  }
  pg::Connection connection = connector.ordinary();
  pg::drop_slot_in_sql(connection, action.slot, action.settings);
  return EXIT_SUCCESS;
}

int perform(const cli::ServerCommand& command, std::string_view program, Waiter& waiter) {
  report::format_log(command.log_format, program);
  if (command.verbose) report::be_verbose();
  pg::Connector connector{command.connection, program, waiter};
  const auto* const action = &command.action;
  if (const auto* list = std::get_if<ListSettings>(action)) return slots::list(connector, *list);
  if (const auto* prune = std::get_if<PruneSettings>(action))
    return slots::prune(connector, *prune);
  if (const auto* check = std::get_if<CheckSettings>(action))
    return slots::check(connector, *check);
  if (const auto* drop = std::get_if<cli::DropAction>(action)) return perform(*drop, connector);
  const auto& job = std::get<cli::SlotAction>(*action);
  stream::create_and_stream(job.slot, job.output, job.create, job.stream, connector, waiter);
  return EXIT_SUCCESS;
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
  cli::Manners manners = cli::guess_manners(argv);
  report::set_up_log();
  report::format_log(manners.log_format, program);
  std::optional<Waiter> waiter;
  std::optional<Error> failure;
  int status = EXIT_SUCCESS;
  try {
    reserve_standard_descriptors();
    const cli::Command command = cli::parse_command(argv);
    if (const auto* text = std::get_if<cli::PrintCommand>(&command)) {
      report::print(text->text);
    } else {
      const auto& work = std::get<cli::ServerCommand>(command);
      manners.check = std::holds_alternative<CheckSettings>(work.action);
      status = perform(work, program, waiter.emplace());
    }
  } catch (const Error& error) {
    failure = error;
  }

  const bool stopped = waiter && waiter->stop_requested();
  if (failure) status = fail(*failure, waiter);
  if (failure && manners.check) status = slots::check_unknown(failure->what(), manners.json_result);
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
