#include "walcat/engine/engine.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

#include "walcat/base/log.hpp"
#include "walcat/base/timeouts.hpp"
#include "walcat/engine/feedback.hpp"
#include "walcat/report/advice.hpp"

namespace walcat::engine {

Engine::Engine(std::unique_ptr<sink::Sink> sink, sink::Intake& intake, Settings settings,
               report::Meter& meter, Waiter& waiter)
    : settings_(std::move(settings)),
      meter_(meter),
      waiter_(waiter),
      intake_(intake),
      sink_(std::move(sink), settings_, meter, waiter),
      positions_(settings_.sync_interval, settings_.status_interval),
      tracker_(sink_, intake, positions_, settings_) {}

Progress Engine::progress() const {
  const sink::State& state = sink_.state();
  const Lsn end = tracker_.end_of_output();
  return {.received = positions_.received(),
          .in_transaction = tracker_.in_transaction(),
          .repeats_transactions = tracker_.repeats_before(end),
          .repeats_durable = tracker_.repeats_before(state.durable.position),
          .delivered = (settings_.confirms ? state.durable : state.accepted).position >= end,
          .end_reached_by = tracker_.end_reached_by(),
          .failure = state.failure ? state.failure : failure_at_close_,
          .server_version = tracker_.server_version()};
}

void Engine::loop(SourceSet& sources, const Step& step) {
  for (;;) {
    poll_sink();
    const std::optional<Instant> deadline = step();
    if (!deadline || waiter_.out_of_time()) return;

    const bool can_catch_up = tracker_.is_releasing() && !sink_.full() && !sink_.state().failure;
    watches_ = {sink_.watch(), {.deadline = can_catch_up ? at_once : *deadline}};
    sources.add_watches(watches_);
    waiter_.wait(watches_);
    if (!waiter_.out_of_time()) sources.receive();
  }
}

void Engine::loop_over_sources(SourceSet& sources, const Step& step) {
  try {
    loop(sources, step);
  } catch (...) {
    intake_.finish_pieces();
    throw;
  }
  intake_.finish_pieces();
}

void Engine::poll_sink() {
  if (!sink_.state().failure) tracker_.catch_up();
  sink_.poll();
  if (!settings_.is_metered) return;
  const sink::State& state = sink_.state();
  Lsn delivered = state.undelivered ? state.accepted.position : positions_.received();
  if (state.unconsumed) delivered = state.durable.position;
  const std::uint64_t bytes = intake_.totals().bytes;
  meter_.note_flow({.changes = tracker_.take_changes(),
                    .bytes = bytes - std::exchange(metered_bytes_, bytes),
                    .received = positions_.received(),
                    .reached = tracker_.reached(),
                    .delivered = delivered});
}

Engine::Ending Engine::run(std::span<source::Source* const> sources) {
  SourceSet set{parts()};
  source::Source* stream = nullptr;
  for (source::Source* const source : sources) {
    const source::Start start = source->open();
    if (const auto* stream_start = std::get_if<source::StreamStart>(&start)) {
      assert(stream == nullptr);
      begin_stream(*stream_start);
      stream = source;
    } else if (const auto* snapshot_start = std::get_if<source::SnapshotStart>(&start)) {
      tracker_.begin(*snapshot_start);
      meter_.begin_snapshot(snapshot_start->estimated_rows);
    }
    set.add(*source, /*is_stream=*/source == stream);
  }
  if (stream != nullptr) return run_stream(*stream, set);
  run_rows(set);
  return Ending::finished;
}

void Engine::begin_stream(const source::StreamStart& start) {
  waiter_.set_grace(stop_grace);
  tracker_.begin(start, waiter_.now());
  const Lsn goal = tracker_.goal();
  meter_.note_confirmed(start.confirmed);
  meter_.begin_stream(std::max(positions_.received(), start.confirmed), goal ? goal : start.wal_end,
                      waiter_.now());
}

Engine::Ending Engine::run_stream(source::Source& stream, SourceSet& sources) {
  Feedback feedback{stream, sources, parts()};
  loop_over_sources(sources, [&] { return feedback.step(); });
  if (waiter_.out_of_time()) close_sink();

  poll_sink();
  const std::optional<Error> failure = sink_.state().failure;
  if (!failure && !feedback.stalled()) {
    feedback.close(never, /*confirm=*/true);
    return feedback.restarts() ? Ending::restart : Ending::finished;
  }
  try {
    // After any other failure of the sink, the last durable position cannot be trusted.
    const bool confirm = !failure || failure->kind() == ErrorKind::write ||
                         failure->kind() == ErrorKind::rejected ||
                         failure->kind() == ErrorKind::interrupted;
    feedback.close(waiter_.now() + stop_grace, confirm);
  } catch (const Error& error) {
    if (!report::advise(error).keeps_sink() && error.kind() != ErrorKind::interrupted && !failure)
      throw;
    log::debug("{}", error.what());  // The stall or the sink's failure is what gets reported.
  }
  if (failure) throw Error{*failure};
  return Ending::stalled;
}

void Engine::run_rows(SourceSet& sources) {
  loop_over_sources(sources, [&] {
    const bool over = sources.all_ended() || sink_.state().failure || waiter_.stop_requested();
    return over ? std::nullopt : std::optional{never};
  });
  if (sources.all_ended()) return;
  if (waiter_.stop_requested()) throw Error{ErrorKind::interrupted, "interrupted"};
  if (const auto& failure = sink_.state().failure) throw Error{*failure};
}

void Engine::store(const ResumePoint& point) {
  sink_.open(point);
  sink_.sync();
  const sink::State& state = sink_.state();
  wait_until([&] { return !state.syncing || state.failure; });
  if (state.failure) throw Error{*state.failure};
  if (state.syncing) throw Error{ErrorKind::interrupted, "interrupted"};
}

void Engine::pause(Duration time) {
  sink_.idle();
  const auto& failure = sink_.state().failure;
  wait_until(
      [&] {
        return waiter_.stop_requested() || (failure && !report::advise(*failure).keeps_sink());
      },
      {}, waiter_.now() + time);
}

void Engine::await_progress(const Check& check) {
  const Instant since = sink_.stuck_since();
  sink_.sync();  // A sink monitors its destination only during a sync.
  wait_until([&] { return sink_.stuck_since() != since || sink_.state().failure; }, check);
}

void Engine::recover(const Check& check) {
  poll_sink();
  const auto& failure = sink_.state().failure;
  if (failure && report::advise(*failure).keeps_sink()) {
    sink_.retry();
    flush(check);
  }
  wait_until([&] { return !tracker_.is_releasing() || failure; }, check);
  if (failure) throw Error{*failure};
  if (tracker_.is_releasing()) throw Error{ErrorKind::interrupted, "interrupted"};
}

void Engine::shut_down(bool after_failure) {
  if (after_failure) {
    idle_timeout_ = timeouts::scaled(timeouts::output_after_failure);
    idle_since_ = waiter_.now();
  }
  if (!waiter_.stop_requested()) flush();
  close_sink();
}

void Engine::wait_until(const std::function<bool()>& done, const Check& check, Instant deadline) {
  const Duration between_checks = check ? timeouts::scaled(timeouts::silence) : Duration{};
  Instant next_check = expiry(waiter_.now(), between_checks);
  SourceSet none{parts()};
  loop(none, [&]() -> std::optional<Instant> {
    const Instant end = std::min(deadline, give_up_time());
    if (done() || waiter_.now() >= end) return std::nullopt;
    if (waiter_.now() >= next_check) {
      check();
      next_check = waiter_.now() + between_checks;
    }
    return std::min(end, next_check);
  });
}

void Engine::flush(const Check& check) {
  const sink::State& state = sink_.state();
  wait_until([&] { return !tracker_.is_releasing() || state.failure; }, check);
  sink_.sync();
  wait_until([&] { return (!state.undelivered && !state.opening) || state.failure; }, check);
}

void Engine::close_sink() {
  if (std::exchange(closed_, true)) return;
  if (sink_.traits().close_interrupts) {
    waiter_.extend_grace(stop_grace);
  } else {
    waiter_.allow(closing_grace);
  }
  poll_sink();
  failure_at_close_ = sink_.state().failure;
  if (waiter_.now() >= give_up_time() && !failure_at_close_) {
    log::warn("the output has stalled; giving up what it has not taken");
  }
  // Even a destination whose idle timeout has run out gets time to halt.
  idle_since_ = std::max(idle_since_, waiter_.now() + closing_grace - idle_timeout_);
  tracker_.give_up();
  sink_.halt();
  flush();
  sink_.close();
}

Instant Engine::give_up_time() const {
  return expiry(std::max(idle_since_, sink_.last_progress()), idle_timeout_);
}

}  // namespace walcat::engine
