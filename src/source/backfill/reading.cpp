#include "walcat/source/backfill/reading.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "walcat/pg/client/wal_end.hpp"

namespace walcat::source::backfill {
namespace {

// The snapshot is taken before the end of WAL is read, so that position covers all visible commits.
constexpr const char* bound_query = R"(
  SELECT txid_current_snapshot() AS snapshot, {} AS wal_end, {} AS flushed, on_standby{}
  FROM pg_is_in_recovery() on_standby)";

// A standby makes a commit visible just before it counts that record as replayed, so while it has
// WAL to replay, the next record may be visible too. Some hosted services refuse these functions on
// a primary.
constexpr const char* standby_columns = R"(,
  CASE WHEN on_standby THEN pg_get_wal_replay_pause_state() <> 'paused' END AS replays,
  CASE WHEN on_standby THEN pg_last_wal_receive_lsn() END AS received)";

}  // namespace

Bound BoundReader::read(pg::Connection& connection, Lsn passed) {
  const auto ask = [&] {
    return connection.query(
        fmt::format(bound_query, wal_end_sql(pg::WalEnd::inserted),
                    wal_end_sql(pg::WalEnd::flushed), on_standby_ ? standby_columns : ""),
        "find the end of WAL");
  };
  pg::Result row = ask();
  if (!std::exchange(on_standby_, row.is_true("on_standby")) && on_standby_) row = ask();
  Bound bound{catalog::Visibility::parse(row.value("snapshot")), row.lsn("wal_end")};
  if (on_standby_) {
    if (row.is_true("replays") && row.lsn("received") > bound.position)
      bound.position = Lsn{bound.position.value() + 1};
    return bound;
  }
  // A run that crashed may have written lines at this position without storing their numbers.
  if (!last_bound_.position) passed = std::max(passed, bound.position);
  // Our own reads write WAL for hint bits. If nothing has committed, the last bound still holds,
  // and that WAL need not be waited for.
  const catalog::Visibility& last = last_bound_.visibility;
  if (last_bound_.position > passed && last.xmax == bound.visibility.xmax &&
      last.running == bound.visibility.running)
    return {bound.visibility, last_bound_.position};
  last_bound_ = bound;
  if (row.lsn("flushed") >= bound.position && bound.position > passed) return bound;
  // An idle server might never flush that WAL, so commit something. A transaction that
  // has written nothing does not wait for a synchronous standby.
  const auto own = connection.query("SELECT txid_current() AS xid", "flush the WAL")
                       .number<std::uint64_t>("xid");
  if (static_cast<catalog::Xid>(own.value_or(0)) == last.xmax) ++last_bound_.visibility.xmax;
  bound.position = last_bound_.position = std::max(bound.position, Lsn{passed.value() + 1});
  return bound;
}

}  // namespace walcat::source::backfill
