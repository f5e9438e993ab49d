#include "walcat/app/retry_loop.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "walcat/app/conclusion.hpp"
#include "walcat/app/destination.hpp"
#include "walcat/app/stream_run.hpp"
#include "walcat/app/target_run.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/server_version.hpp"
#include "walcat/base/signals.hpp"
#include "walcat/base/timeouts.hpp"
#include "walcat/pg/replication/slot_actions.hpp"
#include "walcat/report/advice.hpp"
#include "walcat/report/log.hpp"
#include "walcat/sink/record_assembler.hpp"
#include "walcat/sink/state_file/state_file_sink.hpp"

namespace walcat::app {
namespace {

using engine::Engine;

engine::Settings engine_settings(const Context& context) {
  const cli::StreamSettings& settings = context.settings;
  // An idle server says nothing unless it is asked, and the metrics tell when it last did.
  const bool shows_last_contact = !settings.monitoring.metrics_address.empty();
  return {.end = settings.end,
          .sync_interval = settings.fsync_interval,
          .status_interval = settings.status_interval,
          .stall_timeout = settings.stall_timeout,
          .contact_interval = std::chrono::seconds{shows_last_contact ? 10 : 0},
          .confirms = !settings.peek,
          .has_next_run = settings.has_next_run(),
          .is_metered = context.monitor.watched(),
          .observe = std::bind_front(&Monitor::observe, &context.monitor)};
}

class RetryLoop {
 public:
  explicit RetryLoop(const Context& context)
      : context_(context),
        settings_(context.settings),
        waiter_(context.waiter),
        target_(settings_.target
                    ? std::make_unique<TargetRun>(context.slot, *settings_.target, settings_.output,
                                                  context.connector, waiter_)
                    : nullptr),
        destination_(target_ ? target_->destination() : choose_destination(context)) {}

  void run() {
    while (stage_ != nullptr) {
      try {
        if (std::exchange(must_wait_, false)) wait_to_retry();
        (this->*stage_)();
      } catch (const Error& error) {
        react_to(error);
      }
    }
  }

 private:
  // The stages, each of which chooses the next. The sink comes first, so that an unusable output
  // leaves no new slot behind.
  void open_sink();
  void create_slot();
  void copy_snapshot();
  void begin_streaming();
  void stream();
  void end();

  // These choose the next stage and whether to wait before it, or throw.
  void react_to(const Error& error);
  void react_in_set_up(const Error& error);
  void react_in_snapshot(const Error& error);
  void react_in_stream(const Error& error);
  void react_at_end(const Error& error);

  /// Whether the error's kind allows another try with the same sink, under these options.
  bool keeps_sink(const Error& error) const;
  void wait_to_retry();
  void connect();
  void drop_temporary_slot(Engine::Ending ending);
  void require_valid_slot();

  const Context& context_;
  const cli::StreamSettings& settings_;
  Waiter& waiter_;
  /// Null unless the destination is a database.
  std::unique_ptr<TargetRun> target_;
  sink::Destination destination_;
  /// Null when the run is over.
  void (RetryLoop::*stage_)() = &RetryLoop::open_sink;
  bool must_wait_ = false;
  bool has_streamed_ = false;

  // These last as long as a sink.
  std::unique_ptr<sink::RecordAssembler> records_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<StreamRun> stream_;
  bool is_first_try_ = true;
  bool is_last_try_ = false;
  std::optional<Error> failure_;

  std::unique_ptr<pg::ReplicationConnection> replication_;
};

void RetryLoop::react_to(const Error& error) {
  if (stage_ == &RetryLoop::stream) {
    react_in_stream(error);
  } else if (stage_ == &RetryLoop::copy_snapshot) {
    react_in_snapshot(error);
  } else if (stage_ == &RetryLoop::end) {
    react_at_end(error);
  } else {
    react_in_set_up(error);
  }
}

void RetryLoop::react_in_set_up(const Error& error) {
  if (has_streamed_ && error.kind() == ErrorKind::interrupted) {
    stage_ = nullptr;
    return;
  }
  // As under pg_recvlogical, a failure of the server before the first stream is final.
  if (stage_ != &RetryLoop::open_sink || error.kind() != ErrorKind::disconnected || !settings_.loop)
    throw Error{error};
  context_.monitor.observe({.is_waiting = true, .failures = 1});
  report::log_error(error);
  log::info("waiting {} seconds to try again", timeouts::retry.count());
  must_wait_ = true;
}

// After a rollback all that is known of positions is void, so the loop starts as a new run does.
void RetryLoop::react_at_end(const Error& error) {
  if (report::advise(error).retry != report::Retry::with_new_sink || !settings_.loop)
    throw Error{error};
  report::log_error(error);
  stream_.reset();
  engine_.reset();
  if (waiter_.stop_requested()) {
    stage_ = nullptr;
    return;
  }
  log::info("starting again from the last commit in {} seconds", timeouts::retry.count());
  waiter_.set_grace({});
  stage_ = &RetryLoop::open_sink;
  must_wait_ = true;
}

void RetryLoop::wait_to_retry() {
  if (engine_) {
    engine_->pause(timeouts::retry_pause());
  } else {
    waiter_.await({.deadline = waiter_.now() + timeouts::retry_pause()});
  }
}

void RetryLoop::open_sink() {
  Outlet outlet;
  sink::Intake* intake = nullptr;
  const auto open_for_records = [&]() -> std::unique_ptr<sink::Sink> {
    auto opened = destination_.open();
    records_ = std::make_unique<sink::RecordAssembler>(*opened);
    outlet.records = records_.get();
    intake = records_.get();
    return opened;
  };
  const std::string& state_file = settings_.backfill.state_file;
  std::unique_ptr<sink::Sink> opened;
  if (target_) {
    auto tables = target_->open();
    intake = outlet.tables = &tables->batcher();
    opened = std::move(tables);
  } else {
    opened = state_file.empty()
                 ? open_for_records()
                 : sink::with_state_file(open_for_records, state_file, context_.slot);
  }
  engine_ = std::make_unique<Engine>(std::move(opened), *intake, engine_settings(context_),
                                     context_.monitor.meter(), waiter_);
  stream_ = std::make_unique<StreamRun>(context_, destination_, *engine_, outlet);
  is_first_try_ = true;
  stage_ = has_streamed_ ? &RetryLoop::stream : &RetryLoop::create_slot;
}

void RetryLoop::create_slot() {
  connect();
  if (settings_.snapshot && replication_->connection.server_version() < since::slot_copies) {
    throw Error{ErrorKind::refused,
                "--snapshot needs PostgreSQL 12 or later, which can copy a slot"};
  }
  if (context_.new_slot && !settings_.snapshot)
    stream_->create_slot(*replication_, *context_.new_slot);
  stage_ = settings_.snapshot ? &RetryLoop::copy_snapshot : &RetryLoop::begin_streaming;
}

void RetryLoop::copy_snapshot() {
  if (stream_->has_snapshot()) {
    if (waiter_.stop_requested()) throw Error{ErrorKind::interrupted, "interrupted"};
    engine_->recover();
  }
  if (context_.new_slot) stream_->copy_snapshot(*replication_, *context_.new_slot);
  stage_ = &RetryLoop::begin_streaming;
}

void RetryLoop::react_in_snapshot(const Error& error) {
  // A snapshot lives in its connections, so only a failure of the sink can be waited out.
  if (keeps_sink(error) && engine_->progress().failure && settings_.loop) {
    report::log_error(error);
    must_wait_ = true;
    return;
  }
  stream_->drop_snapshot();
  engine_->shut_down(/*after_failure=*/true);
  if (error.kind() != ErrorKind::interrupted) throw Error{error};
  throw Error{ErrorKind::refused,
              "interrupted: the snapshot is incomplete, and the next run begins it again"};
}

void RetryLoop::begin_streaming() {
  // openGauss ends the connection with the error that --if-not-exists accepts.
  if (!replication_->connection.is_open()) connect();
  pg::Connection& connection = replication_->connection;
  if (context_.new_slot)
    replication_->system = pg::identify_system(connection);  // The WAL has grown.
  if (settings_.ends_with_backlog()) {
    engine_->drain_to(pg::end_of_backlog(connection, replication_->system));
  } else {
    // Not for a drain, from which a script takes status 0 to mean that it has everything.
    set_status_of_forced_exit(EXIT_SUCCESS);
  }
  has_streamed_ = true;
  stage_ = &RetryLoop::stream;
}

void RetryLoop::stream() {
  // A stop gets one more connection, to finish its transaction and to confirm.
  const bool unconfirmed = engine_->progress().has_unconfirmed_output();
  const bool is_worth_a_try = !waiter_.stop_requested() || (unconfirmed && !waiter_.out_of_time());
  if (!std::exchange(is_first_try_, false) && !is_worth_a_try) {
    stage_ = &RetryLoop::end;
    return;
  }
  is_last_try_ = waiter_.stop_requested() || !settings_.loop;
  waiter_.set_grace(unconfirmed ? engine::stop_grace : Duration{});
  const Engine::Check check = [this] { require_valid_slot(); };
  engine_->recover(check);
  if (!replication_) connect();

  const Engine::Ending ending = stream_->run(*replication_);
  if (settings_.temporary) drop_temporary_slot(ending);
  if (ending == Engine::Ending::finished) {
    stage_ = &RetryLoop::end;
    return;
  }
  replication_.reset();
  context_.monitor.meter().end_stream();
  if (ending == Engine::Ending::restart) return;
  log::warn("the output has stalled; disconnected until it moves");
  engine_->await_progress(check);
  if (!waiter_.stop_requested()) log::info("the output moves again; reconnecting");
}

void RetryLoop::end() {
  replication_.reset();
  std::optional<Error> failure = std::exchange(failure_, std::nullopt);
  engine_->shut_down(failure.has_value());
  conclude(settings_, engine_->progress(), std::move(failure), waiter_.stop_requested());
  stage_ = nullptr;
}

void RetryLoop::react_in_stream(const Error& error) {
  replication_.reset();
  context_.monitor.meter().end_stream();
  const bool waits_for_space = settings_.loop && !waiter_.stop_requested();
  if (!keeps_sink(error) || (error.kind() == ErrorKind::write && !waits_for_space)) {
    failure_ = error;
    stage_ = &RetryLoop::end;
    return;
  }
  report::log_error(error);
  if (is_last_try_) stage_ = &RetryLoop::end;
  if (waiter_.stop_requested()) return;
  if (is_last_try_) {
    if (settings_.is_watched)
      log::warn("the connection has ended, and the temporary slot with it; run --watch again");
    failure_.emplace(ErrorKind::disconnected, "disconnected");
    return;
  }
  log::info("disconnected; waiting {} seconds to try again", timeouts::retry.count());
  must_wait_ = true;
}

bool RetryLoop::keeps_sink(const Error& error) const {
  using enum report::Retry;
  const report::Retry retry = report::advise(error).retry;
  return retry == with_same_sink || (retry == futile && settings_.is_plain_run());
}

void RetryLoop::connect() {
  replication_ =
      std::make_unique<pg::ReplicationConnection>(pg::open_replication(context_.connector));
  // As pg_recvlogical does, give new files the permissions of the server's own. A command and
  // DuckDB keep the user's mask for their files.
  if (!settings_.exec && !settings_.target)
    ::umask(replication_->system.group_access ? S_IWGRP | S_IRWXO : S_IRWXG | S_IRWXO);
}

void RetryLoop::drop_temporary_slot(Engine::Ending ending) {
  if (ending == Engine::Ending::stalled) {
    throw Error{ErrorKind::refused,
                "the output has stalled, and a temporary slot cannot wait for it",
                "With --stall-timeout=0 walcat keeps its connection, and the server its WAL."};
  }
  // The server would do it too, but only some time after we have gone.
  pg::Connection& connection = replication_->connection;
  if (connection.is_idle()) pg::drop_slot(connection, context_.slot, /*if_exists=*/true);
}

void RetryLoop::require_valid_slot() {
  std::string reason;
  try {
    pg::Connection connection = context_.connector.second("check the slot");
    reason = pg::look_up_slot(connection, context_.slot).invalidation;
  } catch (const Error& error) {
    log::debug("{}", error.what());  // If it lasts, the next replication connection will say so.
  }
  if (reason.empty()) return;
  throw Error{ErrorKind::slot_invalidated,
              fmt::format("replication slot \"{}\" was invalidated while the output was stalled",
                          context_.slot),
              Subject{reason}};
}

}  // namespace

void run_stream(const Context& context) {
  const cli::StreamSettings& settings = context.settings;
  // Stop on SIGHUP, so that closing the terminal drops the temporary slot.
  if (settings.is_watched && settings.file == "-" && ::isatty(STDOUT_FILENO) != 0)
    context.waiter.stop_on_hangup();
  try {
    RetryLoop{context}.run();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::slot_exists && settings.temporary) {
      throw Error{ErrorKind::refused, error.what(),
                  "To see what that slot holds, even while it is in use, give --peek "
                  "--format=pretty instead, with its --publication if it has one. For new changes, "
                  "leave out --slot."};
    }
    // A run with work to finish has one status for being stopped, however early that was.
    const bool has_end = settings.ends_with_backlog() || settings.snapshot;
    if (error.kind() != ErrorKind::interrupted || !has_end) throw;
    throw Error{ErrorKind::refused, "stopped before streaming began"};
  }
}

}  // namespace walcat::app
