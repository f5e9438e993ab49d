#include "walcat/source/backfill/catalog_scan.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "walcat/base/server_version.hpp"
#include "walcat/source/backfill/reload.hpp"
#include "walcat/source/backfill/scanned_catalog.hpp"
#include "walcat/source/backfill/settings.hpp"
#include "walcat/source/snapshot/published.hpp"

namespace walcat::source::backfill {
namespace {

using change::Oid;
using snapshot::Selected;

// Any DDL that matters writes or removes one of these rows.
constexpr const char* catalog_digest_query = R"(
  WITH temporary AS (SELECT oid FROM pg_class WHERE relpersistence = 't')
  SELECT txid_current_snapshot() AS snapshot, count(*) || '/' || sum(xmin::text::int8) AS digest,
         (extract(epoch FROM clock_timestamp() - statement_timestamp()) * 1000000)::int8 AS microseconds
  FROM (SELECT xmin FROM pg_class WHERE relpersistence <> 't'
        UNION ALL SELECT xmin FROM pg_attribute WHERE attnum > 0 AND attrelid NOT IN (TABLE temporary)
        UNION ALL SELECT xmin FROM pg_index WHERE indrelid NOT IN (TABLE temporary)
        UNION ALL SELECT xmin FROM pg_inherits UNION ALL SELECT xmin FROM pg_enum
        UNION ALL SELECT xmin FROM pg_namespace UNION ALL SELECT xmin FROM pg_publication
        UNION ALL SELECT xmin FROM pg_publication_rel {}) written)";

/// A commit that has been flushed, and waits for no standby, is visible long before that.
constexpr std::chrono::milliseconds time_to_become_visible{500};

constexpr const char* in_this_database = R"(
  l.database = (SELECT oid FROM pg_database WHERE datname = current_database()))";

// A transaction keeps its locks until it is visible. Only a synchronous standby holds that up for
// more than a moment. The state of another user's session takes pg_read_all_stats.
constexpr const char* writers_query = R"(
  WITH locks AS (SELECT * FROM pg_locks WHERE granted)
  SELECT l.relation, own.transactionid, a.state IS NULL AS is_hidden,
         coalesce(a.state = 'idle in transaction', current_setting('synchronous_standby_names') = '')
           AS is_idle
  FROM locks l JOIN locks own USING (virtualtransaction) LEFT JOIN pg_stat_activity a ON a.pid = l.pid
  WHERE {} AND l.mode IN ('RowExclusiveLock', 'AccessExclusiveLock')
    AND own.locktype = 'transactionid' AND own.mode = 'ExclusiveLock')";

// No row on a primary. Where a transaction has no id, age() counts from the next one.
constexpr const char* standby_horizon_query = R"(
  SELECT (xmax + age((xmax % 4294967296)::text::xid)) % 4294967296 AS horizon
  FROM txid_snapshot_xmax(txid_current_snapshot()) xmax WHERE pg_is_in_recovery())";

// After a rewrite, the first pages have rows if any have.
constexpr const char* samples_query = R"(
  {set_up};
  SELECT tableoid, bool_or({old}) AS has_old_rows, bool_or({old} AND {filled}) AS has_filled_rows,
         bool_or(xmin = '{written_by}') AS has_rewritten_rows
  {from} GROUP BY tableoid)";

class ScanReader {
 public:
  ScanReader(pg::Connection& connection, const snapshot::Scope& scope, const ScanRequest& request,
             CatalogScan& scan)
      : connection_(connection), scope_(scope), request_(request), scan_(scan) {}

  void read() {
    connection_.query("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", "begin a transaction");
    connection_.query(set_up_, "set up the session");  // Row filters are printed under it.
    const ScannedCatalog catalog{connection_, scope_};
    scan_.visibility = catalog.update().visibility;
    for (const change::CatalogTable& table : catalog.update().tables)
      scan_.names[table.oid] = table.definition.name;
    const std::vector<Selected> reported = choose(catalog);
    std::vector<CopyPlan> plans = catalog.plans(reported);
    connection_.query("COMMIT", "end a transaction");

    std::vector<Fingerprint> fingerprints;
    fingerprints.reserve(reported.size());
    for (const Selected& selected : reported) fingerprints.push_back(catalog.fingerprint(selected));
    const std::set<Oid> empty = find_empty(reported, fingerprints);
    for (std::size_t index = 0; index < reported.size(); ++index)
      report(catalog, reported[index], std::move(fingerprints[index]), std::move(plans[index]),
             empty);
    read_writers(catalog.selection());
    scan_.unpublished_children = catalog.selection().unpublished_children;
    for (const pg::Publication& publication : catalog.selection().publications) {
      if (!publication.sends_all_operations)
        scan_.warnings.push_back(
            fmt::format("publication \"{}\" leaves out some operations, so the output need not be "
                        "a true copy of its tables",
                        printable(connection_.server_encoding().to_utf8(publication.name))));
    }
  }

 private:
  /// Null if the name was another table's, or nobody's.
  const Fingerprint* known_as(const Selected& selected) const {
    const auto known = request_.known.find(scan_.names.at(selected.table->oid));
    return known != request_.known.end() && known->second->oid == selected.table->oid
               ? known->second.get()
               : nullptr;
  }

  static bool is_as_known(Fingerprint now, const Fingerprint& known) {
    for (auto& [oid, member] : now.members)
      member.is_empty = known.members.contains(oid) && known.members.at(oid).is_empty;
    return now == known;
  }

  /// Also reports the names that are gone, and applies the patterns of --reload.
  std::vector<Selected> choose(const ScannedCatalog& catalog) {
    const std::set<Oid> locked = oids_from(fmt::format(
        "SELECT relation AS oid FROM pg_locks l WHERE mode = 'AccessExclusiveLock' AND {}",
        in_this_database));
    std::set<Name> gone = request_.wanted;
    for (const auto& [name, known] : request_.known) gone.insert(name);
    std::map<std::string, PatternSet> reloads;
    for (const std::string& text : request_.reloads) {
      reloads[text] = reload_patterns(text);
      scan_.reloads[text];
    }

    std::vector<Selected> chosen;
    for (const Selected& selected : catalog.selection().selected) {
      const Name& name = scan_.names.at(selected.table->oid);
      gone.erase(name);
      bool is_wanted = request_.wanted.contains(name);
      for (const auto& [text, patterns] : reloads) {
        if (selected.table->lineage.matching(patterns).empty()) continue;
        scan_.reloads[text].push_back(name);
        is_wanted = true;
      }
      const Fingerprint* const known = known_as(selected);
      if (!is_wanted && known != nullptr && is_as_known(catalog.fingerprint(selected), *known))
        continue;
      if (std::ranges::any_of(members_of(selected), [&](const pg::UserTable* member) {
            return locked.contains(member->oid);
          })) {
        scan_.locked.insert(name);
      } else {
        chosen.push_back(selected);
      }
    }
    const auto name_of = [&](const Selected& one) { return scan_.names.at(one.table->oid); };
    for (const Selected& selected : chosen) gone.insert(name_of(selected));
    chosen = snapshot::as_published(connection_, std::move(chosen));
    for (const Selected& selected : chosen) gone.erase(name_of(selected));
    for (const Name& name : gone) scan_.tables[name];
    return chosen;
  }

  std::set<Oid> oids_from(const std::string& query) {
    const pg::Result rows = connection_.query(query, "look at the tables");
    std::set<Oid> oids;
    for (int row = 0; row < rows.rows(); ++row) oids.insert(rows.oid("oid", row));
    return oids;
  }

  std::set<Oid> find_empty(const std::vector<Selected>& tables,
                           const std::vector<Fingerprint>& fingerprints) {
    std::vector<Oid> asked;
    for (std::size_t index = 0; index < tables.size(); ++index) {
      const Fingerprint& now = fingerprints[index];
      const Fingerprint* const before = known_as(tables[index]);
      if (now.members.size() == 1 && (before == nullptr || !needs_samples(*before, now))) continue;
      for (const auto& [oid, member] : now.members) asked.push_back(oid);
    }
    if (asked.empty()) return {};
    return oids_from(
        fmt::format("{}; SELECT oid FROM unnest('{{{}}}'::oid[]) oid "
                    "WHERE pg_relation_size(oid) = 0",
                    set_up_, fmt::join(asked, ",")));
  }

  void report(const ScannedCatalog& catalog, const Selected& selected, Fingerprint now,
              CopyPlan plan, const std::set<Oid>& empty) {
    CatalogScan::Table table{.is_as_in_snapshot =
                                 catalog.is_unchanged_since(selected, request_.horizon)};
    Evidence& evidence = table.evidence;
    std::set<std::string> filled;
    for (auto& [oid, member] : now.members) {
      const ScannedCatalog::Storage& storage = catalog.storage(oid);
      evidence.written_by[oid] = storage.written_by;
      if (storage.is_born_partition) evidence.born_partitions.insert(oid);
      if (empty.contains(oid)) evidence.empty_members.insert(oid);
      member.is_empty = oid != now.oid && empty.contains(oid);
      if (member.file != 0) table.estimated_rows += storage.estimated_rows;
      filled.insert(storage.filled_columns.begin(), storage.filled_columns.end());
    }
    const change::CatalogTable& described = catalog.table(now.oid);
    for (const change::CatalogColumn& column : described.columns) {
      if (filled.contains(column.name)) evidence.filled_columns.insert(column.number);
    }
    if (const Fingerprint* const before = known_as(selected)) {
      for (const Fingerprint::Column& column : before->columns) {
        if (catalog.type_crc(column.type, column.last_label) != column.type_crc)
          evidence.columns_of_altered_types.insert(column.number);
      }
      if (needs_samples(*before, now) &&
          !take_samples(plan.root, new_columns(described, *before, now), evidence)) {
        scan_.locked.insert(scan_.names.at(now.oid));
        return;
      }
    }
    if (const Fingerprint* before = known_as(selected);
        before == nullptr || before->memberships != now.memberships)
      republished_.insert(now.oid);
    table.fingerprint = std::make_shared<Fingerprint>(std::move(now));
    table.plan = std::make_shared<CopyPlan>(std::move(plan));
    scan_.tables[scan_.names.at(selected.table->oid)] = std::move(table);
  }

  static std::vector<std::string> new_columns(const change::CatalogTable& table,
                                              const Fingerprint& before, const Fingerprint& now) {
    std::vector<std::string> names;
    for (const change::CatalogColumn& column : table.columns) {
      if (column.number > before.last_column &&
          std::ranges::count(now.columns, column.number, &Fingerprint::Column::number) > 0)
        names.push_back(enquote(column.name_bytes, '"'));
    }
    return names;
  }

  /// False if the table is locked. After any other failure there are no samples, and it is stale.
  bool take_samples(const snapshot::Relation& root, const std::vector<std::string>& new_columns,
                    Evidence& evidence) {
    const pg::Result rows = connection_.execute(fmt::format(
        samples_query, fmt::arg("set_up", set_up_),
        fmt::arg("filled", new_columns.empty()
                               ? "false"
                               : fmt::format("num_nonnulls({}) > 0",
                                             fmt::join(new_columns, ") + num_nonnulls("))),
        fmt::arg("old", fmt::format("age(xmin) > age('{}'::xid)", request_.horizon)),
        fmt::arg("written_by", evidence.written_by.at(root.oid)),
        fmt::arg("from", root.from_clause("ctid < '(8,0)'"))));
    if (!connection_.is_open()) throw Error{ErrorKind::disconnected, rows.error_message()};
    for (int row = 0; row < rows.rows(); ++row) {
      evidence.samples[rows.oid("tableoid", row)] = {
          .has_old_rows = rows.is_true("has_old_rows", row),
          .has_filled_rows = rows.is_true("has_filled_rows", row),
          .has_rewritten_rows = rows.is_true("has_rewritten_rows", row)};
    }
    return rows.sqlstate() != pg::sqlstate::lock_not_available;
  }

  Awaited& open_writers_of(Oid table) {
    return scan_.tables.at(scan_.names.at(table)).open_writers;
  }

  void read_writers(const snapshot::Selection& selection) {
    if (!request_.wants_writers && republished_.empty()) return;
    const pg::Result standby =
        connection_.query(standby_horizon_query, "look for open transactions");
    if (standby.rows() > 0) {
      // It has replayed all that it streams, but does not know who writes to which table.
      for (const Oid oid : republished_) open_writers_of(oid).horizon = standby.xid("horizon");
      return;
    }
    const pg::Result rows = connection_.query(fmt::format(writers_query, in_this_database),
                                              "look for open transactions");
    bool has_hidden_writers = false;
    for (int row = 0; row < rows.rows(); ++row) {
      const auto table = selection.by_oid.find(rows.oid("relation", row));
      if (table == selection.by_oid.end()) continue;
      const change::Xid xid = rows.xid("transactionid", row);
      has_hidden_writers = has_hidden_writers || rows.is_true("is_hidden", row);
      std::vector<Oid> lineage = table->second->ancestors;
      lineage.push_back(table->first);
      for (const Oid oid : lineage) {
        if (!rows.is_true("is_idle", row)) scan_.writers.emplace_back(oid, xid);
        if (republished_.contains(oid)) open_writers_of(oid).xids.push_back(xid);
      }
    }
    if (request_.wants_writers && has_hidden_writers)
      connection_.waiter().await({.deadline = Clock::now() + time_to_become_visible});
  }

  pg::Connection& connection_;
  const snapshot::Scope& scope_;
  std::string set_up_ = scope_.set_up(lock_timeout);
  const ScanRequest& request_;
  CatalogScan& scan_;
  /// The reported tables that the publications have anew, or in another way.
  std::set<Oid> republished_;
};

}  // namespace

CatalogScan scan_catalog(QueryWorker& worker, snapshot::Scope scope, const ScanRequest& request) {
  worker.renew();
  pg::Connection& connection = worker.connection();
  // This comes first, so that DDL during the scan changes the next one's digest.
  const pg::Result row = connection.query(
      fmt::format(catalog_digest_query, connection.server_version() >= since::row_filters
                                            ? "UNION ALL SELECT xmin FROM pg_publication_namespace"
                                            : ""),
      "look for DDL");
  CatalogScan scan{
      .digest = row.value("digest"),
      .visibility = change::Visibility::parse(row.value("snapshot")),
      .cost = std::chrono::microseconds{row.number<std::int64_t>("microseconds").value_or(0)}};
  if (scan.digest == request.digest && request.wanted.empty() && request.reloads.empty())
    return scan;

  const Instant start = Clock::now();
  scope.note_omission = [&](const std::string& omission) {
    scan.warnings.push_back("the backfill leaves out " + omission);
  };
  ScanReader{connection, scope, request, scan}.read();
  scan.position = worker.read_bound(request.passed).position;
  scan.cost += Clock::now() - start;
  return scan;
}

}  // namespace walcat::source::backfill
