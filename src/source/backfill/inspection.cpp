#include "walcat/source/backfill/inspection.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include <fmt/format.h>

#include "walcat/pg/client/copy_reader.hpp"
#include "walcat/source/backfill/tally.hpp"
#include "walcat/source/snapshot/copy_text.hpp"
#include "walcat/value/literal.hpp"

namespace walcat::source::backfill {
namespace {

using catalog::Oid;

/// A flushed commit that waits for no standby becomes visible well within this time.
constexpr std::chrono::milliseconds time_to_become_visible{500};

constexpr const char* in_this_database = R"(
  l.database = (SELECT oid FROM pg_database WHERE datname = current_database()))";

// A transaction keeps its locks until its commit is visible, which only a synchronous standby
// delays for long. Seeing the state of another user's session requires pg_read_all_stats.
constexpr const char* writers_query = R"(
  WITH locks AS (SELECT * FROM pg_locks WHERE granted)
  SELECT l.relation, own.transactionid, a.state IS NULL AS is_hidden,
         coalesce(a.state = 'idle in transaction', current_setting('synchronous_standby_names') = '')
           AS is_idle
  FROM locks l JOIN locks own USING (virtualtransaction) LEFT JOIN pg_stat_activity a ON a.pid = l.pid
  WHERE {} AND l.mode IN ('RowExclusiveLock', 'AccessExclusiveLock')
    AND own.locktype = 'transactionid' AND own.mode = 'ExclusiveLock')";

// In a transaction that has no xid, age() counts from the next xid.
constexpr const char* next_xid_query = R"(
  SELECT (xmax + age((xmax % 4294967296)::text::xid)) % 4294967296 AS next_xid,
         pg_is_in_recovery() AS on_standby
  FROM txid_snapshot_xmax(txid_current_snapshot()) xmax)";

// A row is old unless its xmin is among the IDs since the horizon, as in catalog::is_within.
constexpr const char* is_old_row = R"(
  (xmin::text::int8 - {0}) & 4294967295
    >= (SELECT (txid_snapshot_xmax(txid_current_snapshot()) - {0}) & 4294967295))";

class Inspector {
 public:
  Inspector(pg::Connection& connection, const Settings& settings, Inspection& inspection)
      : connection_(connection), settings_(settings), inspection_(inspection) {}

  void run() {
    std::vector<Case*> cases;
    for (Case& one : inspection_.cases) {
      if (one.part) cases.push_back(&one);
    }
    if (!cases.empty()) {
      find_empty(cases);
      plan(cases);
    }
    for (Case* one : cases) {
      const auto is_open = [&] { return one->plan && !one->must_wait && is_doubted(*one); };
      if (is_open() && !one->evidence.births.empty()) count_birth_rows(*one);
      if (is_open()) find_old_rows(*one);
      if (is_open() && one->has_tally) add_up(*one);
    }
    if (inspection_.wants_writers || !cases.empty()) find_writers();
  }

 private:
  static bool is_doubted(const Case& one) {
    return one.before && !stale_members(*one.before, *one.now, one.evidence).empty();
  }

  std::set<Oid> oids_from(const std::string& query) {
    const pg::Result rows = connection_.query(query, "look at the tables");
    std::set<Oid> oids;
    for (int row = 0; row < rows.rows(); ++row) oids.insert(rows.oid("oid", row));
    return oids;
  }

  /// The members whose emptiness can prove something, now or at a later look.
  static std::vector<Oid> worth_measuring(const Case& one) {
    const bool is_partition = one.part && one.part->source.table->parent != 0;
    std::vector<Oid> oids;
    for (const auto& [oid, member] : one.now->members) {
      const bool is_known =
          one.before && one.before->members.contains(oid) && one.before->members.at(oid) == member;
      if (member.file != 0 && !is_known &&
          (member.toast == 0 || one.now->is_partitioned() || is_partition))
        oids.push_back(oid);
    }
    return oids;
  }

  void find_empty(const std::vector<Case*>& cases) {
    const std::set<Oid> locked = oids_from(fmt::format(
        "SELECT relation AS oid FROM pg_locks l WHERE mode = 'AccessExclusiveLock' AND {}",
        in_this_database));
    std::map<Oid, Case*> asked;
    for (Case* one : cases) {
      one->must_wait = std::ranges::any_of(one->now->members | std::views::keys,
                                           [&](Oid oid) { return locked.contains(oid); });
      for (const Oid oid : one->must_wait ? std::vector<Oid>{} : worth_measuring(*one))
        asked[oid] = one;
    }
    if (asked.empty()) return;
    for (const Oid oid : oids_from(fmt::format(
             "{}; SELECT oid FROM unnest('{{{}}}'::oid[]) oid WHERE pg_relation_size(oid) = 0",
             set_up_, fmt::join(asked | std::views::keys, ","))))
      asked.at(oid)->evidence.empty_members.insert(oid);
  }

  void plan(const std::vector<Case*>& cases) {
    std::map<Oid, Case*> asked;
    std::vector<snapshot::Part> parts;
    for (Case* one : cases) {
      if (!one->part || one->must_wait || (!one->needs_plan && !is_doubted(*one))) continue;
      asked[one->now->oid] = one;
      parts.push_back(*one->part);
    }
    if (parts.empty()) return;
    connection_.query("BEGIN READ ONLY; " + set_up_, "begin a transaction");
    std::vector<CopyPlan> plans =
        plan_copies(connection_, snapshot::plan(connection_, std::move(parts)));
    connection_.query("COMMIT", "end a transaction");
    for (CopyPlan& made : plans) {
      Case& one = *asked.at(made.part.table->oid);
      one.plan = std::make_shared<CopyPlan>(std::move(made));
    }
    for (const auto& [oid, one] : asked) {
      if (!one->plan) one->part.reset();
    }
  }

  /// Returns false if the query proves nothing. Sets `must_wait` if the cause is a lock or DDL.
  bool has_succeeded(const pg::Result& result, Case& one) {
    if (!connection_.is_open()) throw Error{ErrorKind::disconnected, connection_.error_message()};
    const std::string_view state = result.sqlstate();
    one.must_wait = result.succeeded() ? !result.is_true("holds")
                                       : state == pg::sqlstate::lock_not_available ||
                                             state == pg::sqlstate::undefined_table ||
                                             state == pg::sqlstate::undefined_column;
    return result.succeeded() && !one.must_wait;
  }

  /// Returns the numbers that a query selects; none if it proves nothing. The timeout ends the
  /// search for an old row in a large rewritten table, which has none.
  std::vector<Oid> search(Case& one, const std::string& query) {
    const pg::Result result = connection_.execute(fmt::format(
        "{}; SET LOCAL statement_timeout = '5s'; SELECT {} AS holds, ARRAY({}) AS found", set_up_,
        is_unchanged(one.plan->part.source, /*has_partitions=*/false, connection_), query));
    return value::split_numbers<Oid>(has_succeeded(result, one) ? result.value("found") : "{}");
  }

  void count_birth_rows(Case& one) {
    const snapshot::Part& part = one.plan->part;
    const auto& births = one.evidence.births;
    std::size_t missing = 0;
    std::string condition = "false";
    for (const auto& table : part.source.partitions) {
      if (!births.contains(table->oid)) continue;
      missing += births.at(table->oid);
      condition += fmt::format(" OR tableoid = {} AND xmin = '{}'", table->oid, table->created_by);
    }
    for (const snapshot::From& from : part.relations) {
      if (!from.table->is_partitioned() && !births.contains(from.table->oid)) continue;
      const auto count = search(one, "SELECT count(*) " + from.clause("(" + condition + ")"));
      if (count.empty()) return;
      missing -= count.front();
    }
    one.evidence.has_all_birth_rows = missing == 0;
  }

  void find_old_rows(Case& one) {
    const snapshot::Part& part = one.plan->part;
    std::string condition = fmt::format(is_old_row, inspection_.horizon);
    for (const change::Column& column : part.table->columns) {
      if (column.number() > one.before->last_column)
        condition += fmt::format(" AND num_nulls({}) = 1", part.values[column.index]);
    }
    const auto doubted = stale_members(*one.before, *one.now, one.evidence);
    for (const snapshot::From& from : part.relations) {
      const bool has_many = from.table->is_partitioned();
      if (inspection_.horizon == 0 || (!has_many && !doubted.contains(from.table->oid))) continue;
      const std::vector<Oid> members =
          search(one, has_many ? "SELECT DISTINCT tableoid " + from.clause(condition)
                               : "SELECT tableoid " + from.clause(condition) + " LIMIT 1");
      if (members.empty()) return;  // One member in doubt decides the verdict.
      one.evidence.members_with_old_row.insert(members.begin(), members.end());
    }
  }

  // Sums the hashes of all rows. COPY gets its snapshot before its lock, so an earlier statement
  // takes the lock.
  void add_up(Case& one) {
    const snapshot::Part& part = one.plan->part;
    pg::CopyReader copy{connection_};
    copy.begin(fmt::format("{0}; {1} LIMIT 0; SELECT {2} AS holds; COPY ({1}) TO STDOUT", set_up_,
                           part.query(part.root),
                           is_unchanged(part.source, /*has_partitions=*/true, connection_)));
    std::uint64_t sum = 0;
    change::Row row;
    std::string unescaped;
    while (const auto line = copy.await_next()) {
      snapshot::read_copy_line(*line, *part.table, row, unescaped);
      sum += hash_of(row);
    }
    if (has_succeeded(copy.result(), one)) one.sum = sum;
  }

  void find_writers() {
    const pg::Result server = connection_.query(next_xid_query, "look for open transactions");
    const bool on_standby = server.is_true("on_standby");
    if (on_standby || settings_.keeps_old_catalog()) inspection_.next_xid = server.xid("next_xid");
    if (on_standby) return;  // A standby streams only visible commits.
    const pg::Result rows = connection_.query(fmt::format(writers_query, in_this_database),
                                              "look for open transactions");
    bool has_hidden_writers = false;
    for (int row = 0; row < rows.rows(); ++row) {
      inspection_.writers.push_back({rows.oid("relation", row), rows.xid("transactionid", row),
                                     rows.is_true("is_idle", row)});
      has_hidden_writers = has_hidden_writers || rows.is_true("is_hidden", row);
    }
    if (inspection_.wants_writers && has_hidden_writers)
      connection_.waiter().await({.deadline = Clock::now() + time_to_become_visible});
  }

  pg::Connection& connection_;
  const Settings& settings_;
  std::string set_up_ = settings_.scope.set_up(lock_timeout);
  Inspection& inspection_;
};

}  // namespace

Inspection inspect(Reading& reading, const Settings& settings, Inspection inspection) {
  reading.worker.renew();
  pg::Connection& connection = reading.worker.connection();
  Inspector{connection, settings, inspection}.run();
  inspection.bound = reading.bounds.read(connection, inspection.passed);
  return inspection;
}

}  // namespace walcat::source::backfill
