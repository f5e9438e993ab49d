#pragma once

#include <deque>
#include <future>
#include <memory>
#include <optional>

#include "walcat/base/worker.hpp"
#include "walcat/report/meter.hpp"
#include "walcat/source/parallel/jobs.hpp"
#include "walcat/source/parallel/slot_advancer.hpp"
#include "walcat/source/replication/message_receiver.hpp"
#include "walcat/source/source.hpp"

namespace walcat::source::parallel {

/// Produces the stream that a walsender would send, from ranges of WAL that several jobs decode at
/// once. It asks for a restart when the rest is left to the walsender. Any call may throw
/// `jobs_failed`, after which the walsender can go on as it does after a lost connection.
class ParallelSource final : public Source {
 public:
  ParallelSource(Settings settings, pg::Connection& replication, StreamStart start,
                 MessageReceiver::Settings receiver, report::Meter& meter);
  ~ParallelSource() override;

  /// Waits for the lead slot, which tells other walcats that the slot is being read. Returns the
  /// process that holds it.
  int claim_slot(Waiter& waiter);

  Start open() override;
  std::optional<Event> next() override;
  void accept() override { receiver_.accept(); }
  Watch watch() const override;
  void confirm(const Status& status) override;
  std::string_view restart_reason() const override;
  void close(Instant deadline) override { advancer_.finish(deadline); }

 private:
  /// What the worker does for one range.
  struct Turn {
    std::future<std::unique_ptr<Job>> started;
    /// Ready when the lead slot has advanced to the end of the range.
    std::future<void> passed;
  };

  void start_range(std::unique_ptr<Job> job);
  /// Whether there is a job to read from now.
  bool take_next_job();
  Keepalive end_range();
  void require_timely() const;

  Settings settings_;
  StreamStart start_;
  MessageReceiver receiver_;
  report::Meter& meter_;
  SlotAdvancer advancer_;
  HugeTransactionWatch huge_watch_;

  /// Only the worker's tasks use this member.
  std::optional<Lead> lead_;
  std::deque<Turn> turns_;
  std::future<void> last_passed_;
  /// The job whose range is being delivered.
  std::unique_ptr<Job> job_;
  /// The end of the last range that has been announced.
  Lsn reached_;
  /// The next event is a keepalive that asks for a reply.
  bool asks_for_status_ = false;
  /// The status that answers that keepalive has yet to come.
  bool awaits_status_ = false;
  /// When the final range was delivered; `never` until then.
  Instant ended_at_ = never;

  Notifier worker_finished_;
  Worker worker_{worker_finished_};
};

}  // namespace walcat::source::parallel
