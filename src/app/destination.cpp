#include "walcat/app/destination.hpp"

#include "walcat/app/fencing_check.hpp"
#include "walcat/base/descriptor.hpp"
#include "walcat/sink/command/command_sink.hpp"
#include "walcat/sink/file/destination.hpp"
#include "walcat/sink/kafka/destination.hpp"
#include "walcat/sink/pipe/destination.hpp"

namespace walcat::app {

sink::Destination choose_destination(const Context& context) {
  const cli::StreamSettings& settings = context.settings;
  if (settings.exec) {
    return {.description = {.name = "the command of --exec"},
            .open = [&exec = *settings.exec, &slot = context.slot] {
              return std::make_unique<sink::command::CommandSink>(exec, slot);
            }};
  }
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

}  // namespace walcat::app
