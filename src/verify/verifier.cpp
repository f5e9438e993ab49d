#include "walcat/verify/verifier.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "walcat/base/log.hpp"
#include "walcat/base/timeouts.hpp"
#include "walcat/pg/replication/slot_actions.hpp"
#include "walcat/pg/replication/stray_aborts.hpp"
#include "walcat/source/snapshot/reader.hpp"
#include "walcat/verify/backlog.hpp"
#include "walcat/verify/rows.hpp"

namespace walcat::verify {
namespace {

using namespace std::chrono_literals;
using Results = std::map<catalog::Oid, Result>;

constexpr int most_rounds = 3;
/// Enough for the feed to notice DDL.
constexpr Duration between_rounds = 3s;
/// A running feed stores its position at each sync.
constexpr Duration longest_wait_for_feed = 60s;

target::Database::Contents read_target(const Feed& feed, Backlog& backlog, Waiter& waiter) {
  for (const Instant deadline = Clock::now() + longest_wait_for_feed;;) {
    target::Database::Contents contents = feed.read_target(backlog.replication().system.cluster);
    if (!backlog.is_new() || position_of(contents) >= backlog.slot().confirmed) return contents;
    if (Clock::now() >= deadline) {
      throw Error{ErrorKind::refused,
                  "the feed is too far behind for a source before PostgreSQL 12",
                  "Let it catch up, or stop it while the tables are compared."};
    }
    waiter.await({.deadline = Clock::now() + 200ms});
  }
}

/// Begins a transaction that sees exactly the commits before the returned position.
Lsn take_snapshot(const Feed& feed, pg::Connection& replication, pg::Connection& source) {
  const std::string name = pg::temporary_slot_name();
  const pg::NewSlot made = pg::create_slot(
      replication, feed.connector, name,
      {.plugin = plugin::name_for_publications, .temporary = true, .exports_snapshot = true});
  source::snapshot::take_up_snapshot(source, feed.connector.ordinary_parameters(), made.snapshot,
                                     feed.scope);
  pg::drop_slot(replication, name);
  if (made.is_still_protected) pg::allow_stray_aborts(replication);
  return made.position;
}

// A snapshot does not protect a reader from DDL, and the feed may have run some since. It changes a
// table's record whenever it does.
void excuse_differences(const Feed& feed, const target::TableRecords& records,
                        std::span<Check> checks) {
  const auto is_equal = [](const Check& check) { return check.result.status() == Status::equal; };
  const target::TableRecords later =
      std::ranges::all_of(checks, is_equal) ? target::TableRecords{} : feed.target.begin().records;
  for (Check& check : checks) {
    if (check.result.status() != Status::different) continue;
    const target::TableRecord* const record = later.find(check.target_name);
    if (check.has_pending_ddl || record == nullptr ||
        *record->table != *records.find(check.target_name)->table)
      check.result.obstacle = pending_ddl;
  }
}

/// Compares the tables of which `results` has no verdict yet, all as of one position.
void run_round(const Feed& feed, Waiter& waiter, Results& results) {
  Backlog backlog{feed};
  const target::Database::Contents contents = read_target(feed, backlog, waiter);
  pg::Connection source = feed.connector.second("read the tables");
  source.use_server_encoding();
  const Lsn position = take_snapshot(feed, backlog.replication().connection, source);
  FeedTables tables{feed, contents, source, backlog.slot().catalog_xmin};

  std::erase_if(results,
                [](const auto& known) { return known.second.status() == Status::unknown; });
  std::vector<source::snapshot::Part> parts = tables.parts();
  std::erase_if(parts, [&](const auto& part) { return results.contains(part.table->oid); });
  std::vector<Check> checks = plan_checks(feed, tables, source, std::move(parts));

  log::debug("comparing as of {}, with the target at {}", position.text(),
             position_of(contents).text());
  Comparison comparison{checks, feed.target};
  backlog.read(position_of(contents), position, tables, checks, comparison);
  add_rows(checks, source, feed.target, comparison);
  comparison.finish(feed.target.takes_bytes() ? source.server_encoding() : Encoding{});
  excuse_differences(feed, contents.records, checks);
  for (Check& check : checks) {
    check.result.position = position;
    if (!check.result.obstacle.empty()) check.result.rows = 0;
    results[check.part.table->oid] = std::move(check.result);
  }
}

}  // namespace

std::vector<Result> verify(const Feed& feed, Waiter& waiter) {
  Results results;
  const auto is_unknown = [](const auto& known) {
    return known.second.status() == Status::unknown;
  };
  try {
    run_round(feed, waiter, results);
  } catch (const Error& error) {
    // On a server that cannot copy a slot, the feed may have started just before we read its slot.
    if (error.kind() != ErrorKind::slot_busy) throw;
    run_round(feed, waiter, results);
  }
  for (int round = 1;
       round < most_rounds && std::ranges::any_of(results, is_unknown) && feed.is_running();
       ++round) {
    waiter.await({.deadline = Clock::now() + timeouts::scaled(between_rounds)});
    run_round(feed, waiter, results);
  }
  if (results.empty()) throw Error{ErrorKind::refused, "the feed has no table to compare"};
  std::vector<Result> sorted;
  for (auto& [oid, result] : results) sorted.push_back(std::move(result));
  std::ranges::sort(sorted, {}, &Result::table);
  return sorted;
}

}  // namespace walcat::verify
