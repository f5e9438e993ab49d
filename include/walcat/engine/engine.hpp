#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "walcat/base/waiter.hpp"
#include "walcat/engine/positions.hpp"
#include "walcat/engine/settings.hpp"
#include "walcat/engine/sink_driver.hpp"
#include "walcat/engine/source_set.hpp"
#include "walcat/engine/transaction_tracker.hpp"
#include "walcat/report/meter.hpp"
#include "walcat/sink/sink.hpp"
#include "walcat/source/source.hpp"

namespace walcat::engine {

/// How far an engine has got.
struct Progress {
  /// The sink has been given all records before this position, so a new stream starts here.
  Lsn received;
  /// The output ends inside a transaction.
  bool in_transaction = false;
  /// The next run would send whole transactions of the output again.
  bool repeats_transactions = false;
  /// The next run would repeat transactions that are already durable.
  bool repeats_durable = false;
  /// The destination has all whole transactions: durably, if the engine confirms.
  bool delivered = false;
  /// What ended the stream, such as "keepalive", for the log; nothing until the end is reached.
  std::optional<std::string> end_reached_by;
  /// The sink's failure, now or when it was closed.
  std::optional<Error> failure;
  /// The version of the server that sent the last stream.
  int server_version = 0;

  bool has_unconfirmed_output() const { return in_transaction || repeats_transactions; }
};

/// Runs sources into one sink, and confirms what the sink has made durable. The engine outlives
/// connections. Every call that waits runs the same loop, which keeps the sink working, and returns
/// early when the grace period after a stop signal has run out.
class Engine {
 public:
  /// `restart` means that a source asked for a new connection, and the caller should run again.
  enum class Ending : std::uint8_t { finished, stalled, restart };
  /// Called now and then during a long wait. It may throw, and so end the wait.
  using Check = std::function<void()>;

  /// The sources write to `intake`, which leads into `sink`.
  Engine(std::unique_ptr<sink::Sink> sink, sink::Intake& intake, Settings settings,
         report::Meter& meter, Waiter& waiter);

  const sink::Traits& sink_traits() const { return sink_.traits(); }
  /// Where an earlier run left off, if the sink stores that.
  const std::optional<ResumePoint>& stored_point() const { return sink_.stored_point(); }
  /// Where sources keep what the next run has to know.
  StateStore& states() { return sink_; }
  /// Ends the stream at the first boundary that is not before this position.
  void drain_to(Lsn position) { tracker_.drain_to(position); }
  /// 0/0 without a drain.
  Lsn drain_end() const { return tracker_.drain_end(); }
  Progress progress() const;
  Lsn received() const { return positions_.received(); }
  const StreamTail& tail() const { return tracker_.tail(); }

  /// With a stream, runs until its end, a stop signal or a stall, and confirms what is durable by
  /// then. Without one, runs until all sources have ended, and throws `interrupted` on a stop
  /// signal. Also throws what a source throws, and the sink's failure.
  Ending run(std::span<source::Source* const> sources);

  // Between runs.

  /// Has the sink store the point before any stream has begun there. Throws if the sink fails.
  void store(const ResumePoint& point);
  /// Waits for `time`, a stop signal, or a failure of the sink that a retry cannot mend.
  void pause(Duration time);
  /// Waits until a stalled destination does some work, or fails.
  void await_progress(const Check& check);
  /// Has the sink retry what has failed, and waits until it can take more. Throws if the sink still
  /// fails.
  void recover(const Check& check = {});
  /// Lets the sink deliver what it holds, as far as a stop signal allows, and closes it. With
  /// `after_failure`, gives up on a destination that makes no progress for a while.
  void shut_down(bool after_failure);

 private:
  /// Runs after each poll of the sink. Returns the latest time to run again, or nothing to end the
  /// loop.
  using Step = std::function<std::optional<Instant>()>;

  Parts parts() { return {settings_, tracker_, sink_, positions_, meter_, waiter_}; }
  void loop(SourceSet& sources, const Step& step);
  /// Like `loop`, but afterwards the intake holds no views into the sources' buffers.
  void loop_over_sources(SourceSet& sources, const Step& step);
  void poll_sink();
  void begin_stream(const source::StreamStart& start);
  Ending run_stream(source::Source& stream, SourceSet& sources);
  void run_rows(SourceSet& sources);
  void wait_until(const std::function<bool()>& done, const Check& check = {},
                  Instant deadline = never);
  void flush(const Check& check = {});
  void close_sink();
  Instant give_up_time() const;

  Settings settings_;
  report::Meter& meter_;
  Waiter& waiter_;
  sink::Intake& intake_;
  SinkDriver sink_;
  Positions positions_;
  TransactionTracker tracker_;
  std::vector<Watch> watches_;
  std::uint64_t metered_bytes_ = 0;

  /// How long to wait for a destination that does no work; zero for ever.
  Duration idle_timeout_{};
  Instant idle_since_;
  bool closed_ = false;
  std::optional<Error> failure_at_close_;
};

}  // namespace walcat::engine
