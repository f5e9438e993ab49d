#include "walcat/report/meter.hpp"

#include <algorithm>
#include <utility>

namespace walcat::report {
namespace {

using Phase = StreamStats::Phase;

constexpr std::size_t most_observations = 4096;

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
  stats_.phase = Phase::snapshot;
  estimated_rows_ = estimated_rows;
}

void Meter::begin_stream(Lsn position, Lsn goal, Instant now) {
  const std::scoped_lock lock{mutex_};
  if (std::exchange(stats_.phase, Phase::streaming) == Phase::disconnected) ++stats_.reconnects;
  stats_.last_contact = now;
  stats_.received = reached_ = backlog_start_ = position;
  delivered_ = delivered_ ? std::min(delivered_, position) : position;
  backlog_end_ = goal;
  forget_delivered();
}

void Meter::end_stream() {
  const std::scoped_lock lock{mutex_};
  if (stats_.phase == Phase::streaming) stats_.phase = Phase::disconnected;
}

void Meter::note_flow(const Flow& flow) {
  const std::scoped_lock lock{mutex_};
  stats_.changes += flow.changes;
  stats_.bytes += flow.bytes;
  stats_.received = std::max(stats_.received, flow.received);
  reached_ = std::max({reached_, flow.reached, flow.received});
  delivered_ = std::max(delivered_, flow.delivered);
  forget_delivered();
}

void Meter::note_sink(bool blocked, bool syncing, Instant now) {
  const std::scoped_lock lock{mutex_};
  blocked_.set(blocked, now);
  if (syncing_.set(syncing, now)) {
    ++stats_.syncs;
    stats_.sync_time = syncing_.total(now);
  }
}

void Meter::note_confirmed(Lsn position) {
  const std::scoped_lock lock{mutex_};
  if (position) stats_.confirmed = position;
}

void Meter::note_wal_end(Lsn position, Instant now) {
  const std::scoped_lock lock{mutex_};
  wal_end_ = position;
  if (!position) return;
  // After a failover the WAL may be shorter than it was.
  while (!observations_.empty() && observations_.back().wal_end > position)
    observations_.pop_back();
  if (observations_.empty() || observations_.back().wal_end < position)
    observations_.push_back({position, now});
  if (observations_.size() == most_observations) {
    // A long outage costs precision, not memory. Each pair becomes one, with the earlier time.
    for (std::size_t pair = 0; pair < most_observations / 2; ++pair)
      observations_[pair] = {observations_[(2 * pair) + 1].wal_end, observations_[2 * pair].time};
    observations_.resize(most_observations / 2);
  }
  forget_delivered();
}

void Meter::count(std::uint64_t StreamStats::* counter) {
  const std::scoped_lock lock{mutex_};
  ++(stats_.*counter);
}

void Meter::note_table(const TableName& name, const TableStats& table) {
  const std::scoped_lock lock{mutex_};
  TableStats& known =
      tables_.try_emplace(name, TableStats{.phase = TableStats::Phase::copied}).first->second;
  if (std::exchange(known, table).phase != TableStats::Phase::copied) --stats_.tables_to_copy;
  if (table.phase != TableStats::Phase::copied) ++stats_.tables_to_copy;
  if (table.phase == TableStats::Phase::copying) table_in_hand_ = name;
}

void Meter::forget_table(const TableName& name) {
  const std::scoped_lock lock{mutex_};
  const auto known = tables_.extract(name);
  if (known && known.mapped().phase != TableStats::Phase::copied) --stats_.tables_to_copy;
}

std::map<TableName, TableStats> Meter::read_tables() const {
  const std::scoped_lock lock{mutex_};
  return tables_;
}

const TableStats* Meter::table_in_hand() const {
  const auto found = tables_.find(table_in_hand_);
  const bool is_under_way =
      found != tables_.end() && found->second.phase == TableStats::Phase::copying;
  return is_under_way ? &found->second : nullptr;
}

StreamStats Meter::read(Instant now) const {
  const std::scoped_lock lock{mutex_};
  StreamStats stats = stats_;
  stats.blocked_time = blocked_.total(now);
  stats.done = share_done();
  if (table_in_hand() != nullptr)
    stats.table_in_hand = table_in_hand_.first + "." + table_in_hand_.second;
  if (wal_end_ && delivered_) {
    const Instant oldest = observations_.empty() ? now : std::min(observations_.front().time, now);
    stats.lag = {.bytes = std::max(wal_end_, delivered_).value() - delivered_.value(),
                 .time = now - oldest};
  }
  return stats;
}

void Meter::forget_delivered() {
  while (!observations_.empty() && observations_.front().wal_end <= delivered_)
    observations_.pop_front();
}

std::optional<double> Meter::share_done() const {
  if (stats_.phase == Phase::snapshot) {
    // An estimate that has been passed says nothing of the rest.
    if (stats_.changes >= estimated_rows_) return std::nullopt;
    return ratio(stats_.changes, estimated_rows_);
  }
  if (reached_ >= backlog_end_) {
    const TableStats* const table = table_in_hand();
    if (table == nullptr || table->rows >= table->estimated_rows) return std::nullopt;
    return ratio(table->rows, table->estimated_rows);
  }
  return ratio(reached_.value() - backlog_start_.value(),
               backlog_end_.value() - backlog_start_.value());
}

}  // namespace walcat::report
