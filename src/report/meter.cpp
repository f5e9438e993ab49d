#include "walcat/report/meter.hpp"

#include <algorithm>
#include <utility>

namespace walcat::report {
namespace {

using Phase = Reading::Phase;

constexpr std::size_t most_sightings = 4096;

double ratio(std::uint64_t part, std::uint64_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace

bool Meter::Stopwatch::set(bool running, Instant now) {
  total_ = total(now);
  return std::exchange(since_, running ? now : never) != never && !running;
}

Duration Meter::Stopwatch::total(Instant now) const {
  return total_ + (now - std::min(since_, now));
}

void Meter::begin_snapshot(std::uint64_t estimated_rows) {
  const std::scoped_lock lock{mutex_};
  reading_.phase = Phase::snapshot;
  estimated_rows_ = estimated_rows;
}

void Meter::begin_stream(Lsn position, Lsn goal, Instant now) {
  const std::scoped_lock lock{mutex_};
  if (std::exchange(reading_.phase, Phase::streaming) == Phase::disconnected) ++reading_.reconnects;
  reading_.last_contact = now;
  reading_.received = reached_ = backlog_start_ = position;
  delivered_ = delivered_ ? std::min(delivered_, position) : position;
  backlog_end_ = goal;
  forget_delivered();
}

void Meter::end_stream() {
  const std::scoped_lock lock{mutex_};
  if (reading_.phase == Phase::streaming) reading_.phase = Phase::disconnected;
}

void Meter::note_flow(const Flow& flow, Instant now) {
  const std::scoped_lock lock{mutex_};
  reading_.changes += flow.changes;
  reading_.bytes += flow.bytes;
  reading_.blocked = flow.blocked;
  reading_.received = std::max(reading_.received, flow.received);
  reached_ = std::max({reached_, flow.reached, flow.received});
  delivered_ = std::max(delivered_, flow.delivered);
  forget_delivered();
  blocked_.set(flow.blocked, now);
  if (syncing_.set(flow.syncing, now)) {
    ++reading_.syncs;
    reading_.sync_time = syncing_.total(now);
  }
}

void Meter::note_contact(Instant now) {
  const std::scoped_lock lock{mutex_};
  reading_.last_contact = now;
}

void Meter::note_confirmed(Lsn position) {
  const std::scoped_lock lock{mutex_};
  if (position) reading_.confirmed = position;
}

void Meter::note_wal_end(Lsn position, Instant now) {
  const std::scoped_lock lock{mutex_};
  wal_end_ = position;
  if (!position) return;
  // After a failover the WAL may be shorter than it was.
  while (!sightings_.empty() && sightings_.back().wal_end > position) sightings_.pop_back();
  if (sightings_.empty() || sightings_.back().wal_end < position)
    sightings_.push_back({position, now});
  if (sightings_.size() == most_sightings) {
    // A long outage costs precision, not memory. Each pair becomes one, with the earlier time.
    for (std::size_t pair = 0; pair < most_sightings / 2; ++pair)
      sightings_[pair] = {sightings_[(2 * pair) + 1].wal_end, sightings_[2 * pair].time};
    sightings_.resize(most_sightings / 2);
  }
  forget_delivered();
}

Reading Meter::read(Instant now) const {
  const std::scoped_lock lock{mutex_};
  Reading reading = reading_;
  reading.blocked_time = blocked_.total(now);
  reading.done = share_done();
  if (wal_end_ && delivered_) {
    const Instant oldest = sightings_.empty() ? now : std::min(sightings_.front().time, now);
    reading.lag = {.bytes = std::max(wal_end_, delivered_).value() - delivered_.value(),
                   .time = now - oldest};
  }
  return reading;
}

void Meter::forget_delivered() {
  while (!sightings_.empty() && sightings_.front().wal_end <= delivered_) sightings_.pop_front();
}

std::optional<double> Meter::share_done() const {
  if (reading_.phase == Phase::snapshot) {
    // An estimate that has been passed says nothing of the rest.
    if (reading_.changes >= estimated_rows_) return std::nullopt;
    return ratio(reading_.changes, estimated_rows_);
  }
  if (reached_ >= backlog_end_) return std::nullopt;
  return ratio(reached_.value() - backlog_start_.value(),
               backlog_end_.value() - backlog_start_.value());
}

}  // namespace walcat::report
