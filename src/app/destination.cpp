#include "walcat/app/destination.hpp"

#include "walcat/app/fencing_check.hpp"
#include "walcat/app/stall_reports.hpp"
#include "walcat/base/descriptor.hpp"
#include "walcat/sink/command/destination.hpp"
#include "walcat/sink/file/destination.hpp"
#include "walcat/sink/kafka/destination.hpp"
#include "walcat/sink/pipe/destination.hpp"
#include "walcat/sink/state_file/destination.hpp"

namespace walcat::app {

namespace {

std::unique_ptr<sink::Destination> choose_for_records(const Context& context) {
  const cli::StreamSettings& settings = context.settings;
  if (settings.exec) return sink::command::destination(context.slot, *settings.exec);
  if (settings.kafka) {
#ifdef WALCAT_KAFKA
    return sink::kafka::destination(context.slot, *settings.kafka, settings.exactly_once,
                                    settings.exactly_once ? check_before_fencing(context) : nullptr,
                                    context.waiter);
#else
    throw Error{ErrorKind::refused, "--kafka is not available: walcat was built without librdkafka",
                "Install librdkafka 2.0 or later with its headers, and build again."};
#endif
  }
  if (settings.file == "-") require_writable_stdout();
  // The file's destination has the words for refusing a pipe.
  const bool needs_a_file = settings.exactly_once || settings.rotation;
  if (sink::is_pipe_like(settings.file) && !needs_a_file)
    return sink::pipe_destination(settings.file);
  return sink::file_destination(
      {.path = settings.file,
       .syncs = settings.syncs(),
       .rotation = settings.rotation,
       .exactly_once = settings.exactly_once,
       .slot = context.slot,
       .options = cli::describe_options(settings.output),
       .take_reopen_request = [&waiter = context.waiter] { return waiter.take_hangup(); }});
}

}  // namespace

std::unique_ptr<sink::Destination> choose_destination(const Context& context) {
  auto destination = choose_for_records(context);
  const std::string& state_file = context.settings.backfill.state_file;
  if (!state_file.empty())
    destination = sink::with_state_file(std::move(destination), state_file, context.slot);
  return with_stall_reports(std::move(destination), context);
}

}  // namespace walcat::app
