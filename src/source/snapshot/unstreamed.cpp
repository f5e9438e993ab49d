#include "walcat/source/snapshot/unstreamed.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "walcat/pg/catalog/publication_catalog.hpp"

namespace walcat::source::snapshot {
namespace {

using change::Oid;

// A materialized view is streamed only when it is refreshed concurrently, which takes a unique
// index.
constexpr const char* unstreamed_query = R"(
  SELECT c.oid, c.oid::regclass AS in_sql, n.nspname, c.relname, c.relkind, i.inhparent
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  LEFT JOIN pg_inherits i ON i.inhrelid = c.oid
  WHERE c.relispartition AND (c.relkind = 'f' OR c.relkind = 'r' AND c.relpersistence = 'u')
     OR c.relkind = 'm' AND EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisunique)
  ORDER BY n.nspname, c.relname)";

}  // namespace

std::map<Oid, std::vector<std::string>> leave_out_unstreamed(
    pg::Connection& connection, const pg::TablesByOid& by_oid,
    const std::vector<pg::Publication>& publications, const Scope& scope,
    const Encoding& encoding) {
  const pg::Result rows = connection.query(unstreamed_query, "list the partitions");
  std::map<Oid, std::vector<std::string>> conditions;
  for (int row = 0; row < rows.rows(); ++row) {
    const std::string kind = rows.value("relkind", row);
    std::vector<Oid> above;
    std::vector<change::QualifiedName> ancestors;
    bool published = publications.empty();
    for (auto up = by_oid.find(rows.oid("inhparent", row)); up != by_oid.end();
         up = by_oid.find(up->second->ancestors.empty() ? 0 : up->second->ancestors.front())) {
      const pg::UserTable& ancestor = *up->second;
      ancestors.push_back(ancestor.name);
      published = published || std::ranges::any_of(publications, [&](const pg::Publication& one) {
                    return one.includes(ancestor);
                  });
      above.push_back(ancestor.oid);
    }
    if (!published) continue;
    // This locks the partition, so it is asked only where it matters.
    const std::string bounds =
        connection
            .query(fmt::format("SELECT pg_get_partition_constraintdef({}) AS bounds",
                               rows.value("oid", row)),
                   "list the partitions")
            .value("bounds");
    for (const Oid ancestor : above) {
      // Where it can, the planner then passes the partition over, which a standby or another server
      // may be unable to read. One without bounds is the only one.
      conditions[ancestor].push_back(bounds.empty() ? "false" : "NOT " + bounds);
      // Nothing keeps a foreign table's rows within its bounds.
      if (kind == "f") conditions[ancestor].push_back("tableoid <> " + rows.value("oid", row));
    }

    const change::QualifiedName name = pg::table_name(rows, row, encoding);
    if (!scope.covers(name, {name, ancestors})) continue;
    const std::string in_sql = encoding.to_utf8(rows.value("in_sql", row));
    scope.note_omission(
        kind == "m"
            ? fmt::format("materialized view {}, of which only concurrent refreshes are streamed",
                          in_sql)
            : fmt::format("{} partition {}, whose changes are not streamed",
                          kind == "f" ? "foreign" : "unlogged", in_sql));
  }
  return conditions;
}

}  // namespace walcat::source::snapshot
