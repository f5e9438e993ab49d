#include "walcat/source/parallel/parallel_source.hpp"

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/timeouts.hpp"
#include "walcat/base/units.hpp"

namespace walcat::source::parallel {
namespace {

/// Reports any worker error as `jobs_failed`, because the replication connection may still be good.
template <typename Result>
Result outcome_of(std::future<Result>& work) {
  try {
    return work.get();
  } catch (const Error& error) {
    throw Error{ErrorKind::jobs_failed, error.what()};
  }
}

}  // namespace

ParallelSource::ParallelSource(Settings settings, pg::Connection& replication, StreamStart start,
                               MessageReceiver::Settings receiver, report::Meter& meter)
    : settings_(std::move(settings)),
      start_(std::move(start)),
      receiver_(std::move(receiver)),
      meter_(meter),
      advancer_(replication, settings_.slot, settings_.confirmed) {}

ParallelSource::~ParallelSource() { meter_.set(&report::StreamStats::jobs, 0); }

int ParallelSource::claim_slot(Waiter& waiter) {
  auto claimed =
      worker_.submit([this](Waiter& own) { return lead_.emplace(settings_, own).pid(); });
  waiter.await({.fd = worker_finished_.fd()});
  return outcome_of(claimed);
}

Start ParallelSource::open() {
  meter_.set(&report::StreamStats::jobs, settings_.jobs);
  for (std::size_t count = 0; count < settings_.jobs; ++count) start_range(nullptr);
  return start_;
}

void ParallelSource::start_range(std::unique_ptr<Job> job) {
  turns_.push_back({worker_.submit([this, job = std::move(job)](Waiter&) mutable {
                      return lead_->start(std::move(job));
                    }),
                    worker_.submit([this](Waiter&) { lead_->prepare(); })});
}

std::optional<Event> ParallelSource::next() {
  // Asking for a reply after each range makes the sink sync, so the slot follows range by range.
  if (std::exchange(asks_for_status_, false)) {
    awaits_status_ = true;
    return Keepalive{.wal_end = reached_, .reply_requested = true};
  }
  if (job_ || take_next_job()) {
    if (const auto row = job_->receive()) return receiver_.describe(row->lsn, row->bytes);
    if (job_->is_done()) return end_range();
  }
  require_timely();
  // While a range has no output yet, the advancer's answers show that the server is alive.
  if (advancer_.poll() && (!job_ || job_->output_bytes() == 0)) return Keepalive{reached_};
  return std::nullopt;
}

bool ParallelSource::take_next_job() {
  worker_finished_.clear();
  if (ended_at_ != never || !is_ready(turns_.front().started)) return false;
  if (last_passed_.valid()) outcome_of(last_passed_);
  job_ = outcome_of(turns_.front().started);
  last_passed_ = std::move(turns_.front().passed);
  turns_.pop_front();
  if (!job_) ended_at_ = Clock::now();
  return job_ != nullptr;
}

Keepalive ParallelSource::end_range() {
  const Range range = job_->range();
  meter_.count(&report::StreamStats::ranges);
  if (const auto since = huge_watch_.check(range, job_->output_bytes())) {
    throw Error{ErrorKind::jobs_failed,
                fmt::format("the WAL from {} to {} has no output, as inside a huge transaction",
                            since->text(), range.end.text())};
  }
  reached_ = range.end;
  start_range(std::move(job_));
  asks_for_status_ = true;
  return {reached_};
}

Watch ParallelSource::watch() const {
  return {.fd = job_ ? job_->socket() : worker_finished_.fd(), .deadline = advancer_.deadline()};
}

// This polls too, because the engine makes no other call while the sink is full.
void ParallelSource::confirm(const Status& status) {
  awaits_status_ = awaits_status_ && status.is_heartbeat;
  advancer_.set_target(status.durable);
  advancer_.poll();
  require_timely();
}

// Wait for the last status first, or the walsender would read again what the slot has not passed.
std::string_view ParallelSource::restart_reason() const {
  constexpr std::chrono::seconds longest_wait{10};
  const bool is_done =
      ended_at_ != never && (!awaits_status_ || Clock::now() >= ended_at_ + longest_wait);
  return is_done ? "leave the rest to the walsender" : "";
}

void ParallelSource::require_timely() const {
  const Duration limit = timeouts::range_limit();
  if (!job_ || Clock::now() < job_->start_time() + limit) return;
  throw Error{ErrorKind::jobs_failed,
              fmt::format("the range after {} has not been delivered in {}",
                          job_->range().begin.text(), readable_duration(limit))};
}

}  // namespace walcat::source::parallel
