#include "walcat/app/conclusion.hpp"

#include "walcat/base/log.hpp"

namespace walcat::app {
namespace {

void warn_of_repeats() {
  log::warn("stopped before all output was confirmed; the next run may repeat some");
}

void report_stop(const cli::StreamSettings& settings, const engine::Progress& progress) {
  log::debug("received interrupt signal, exiting");
  if (progress.in_transaction && settings.has_next_run()) {
    log::warn("stopped inside a transaction; the next run {}",
              settings.exactly_once ? "completes it" : "sends it again, whole");
  }
  if (progress.repeats_transactions && !settings.exactly_once) warn_of_repeats();
  const bool complete =
      progress.end_reached_by && !progress.has_unconfirmed_output() && progress.delivered;
  if (settings.ends_with_backlog() && !complete) {
    throw Error{ErrorKind::refused, "stopped before the end of the backlog"};
  }
}

}  // namespace

void conclude(const cli::StreamSettings& settings, const engine::Progress& progress,
              std::optional<Error> failure, bool stopped) {
  // The sink may have failed since the stream ended. By then a reader is free to go.
  if (const auto& late = progress.failure; late && late->kind() != ErrorKind::reader_gone) {
    if (!failure || failure->kind() == ErrorKind::disconnected) failure = late;
    if (late->kind() == ErrorKind::write && !settings.exactly_once && progress.repeats_durable)
      warn_of_repeats();
  }

  // A terminal's Ctrl-C also ends the reader, and that is no failure.
  const bool follows_from_stop =
      failure && stopped &&
      (failure->kind() == ErrorKind::reader_gone || failure->kind() == ErrorKind::interrupted);
  if (failure && !follows_from_stop) throw Error{*failure};
  if (stopped) {
    report_stop(settings, progress);
  } else {
    log::debug("end position {} reached by {}",
               settings.end ? settings.end.text_for(progress.server_version) : "of the backlog",
               progress.end_reached_by.value_or(""));
  }
}

}  // namespace walcat::app
