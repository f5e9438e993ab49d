#include "walcat/source/snapshot/selection.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "walcat/pg/catalog/omissions.hpp"
#include "walcat/pg/client/session.hpp"
#include "walcat/source/snapshot/unstreamed.hpp"

namespace walcat::source::snapshot {
namespace {

using change::Oid;

// Partitions do not have their parent's policies, nor the other way round.
constexpr const char* direct_query = R"(
  SELECT oid FROM pg_class
  WHERE relkind IN ('r', 'p') AND has_table_privilege(oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE')
    AND NOT (relrowsecurity AND (relkind = 'p' OR relispartition)))";

void mark_direct(pg::Connection& connection, std::vector<Selected>& all) {
  const pg::Result rows = connection.query(direct_query, "check the rights");
  std::set<Oid> direct;
  for (int row = 0; row < rows.rows(); ++row) direct.insert(rows.oid("oid", row));
  const auto is_direct = [&](const pg::UserTable* table) { return direct.contains(table->oid); };
  for (Selected& selected : all)
    selected.is_direct =
        is_direct(selected.table) && std::ranges::all_of(selected.partitions, is_direct);
}

}  // namespace

std::string Scope::set_up(std::chrono::milliseconds lock_timeout) const {
  return fmt::format("{}; {}", pg::session::for_reading(row_security, lock_timeout), settings);
}

bool Scope::covers(const change::QualifiedName& name, const change::Lineage& lineage) const {
  return lineage.is_wanted(filter) && (!wants || wants(name.schema, name.name));
}

Selection::Selection(pg::Connection& connection, const Scope& scope)
    : tables(pg::list_tables(connection, connection.server_encoding())),
      by_oid(pg::index_by_oid(tables)) {
  const Encoding encoding = connection.server_encoding();
  if (!scope.publications.empty())
    publications = pg::read_publications(connection, scope.publications, encoding);
  pg::Senders senders = pg::find_senders(tables, publications);
  unpublished_children =
      pg::find_unpublished_children(tables, publications, scope.filter, encoding);
  auto conditions = leave_out_unstreamed(connection, by_oid, publications, scope, encoding);
  std::map<Oid, std::size_t> places;
  for (const pg::UserTable& table : tables) {
    const bool named =
        scope.publications.empty() ? !table.partitioned : senders.contains(table.oid);
    if (!named || !scope.covers(table.name, table.lineage)) continue;
    places[table.oid] = selected.size();
    selected.push_back({.table = &table,
                        .conditions = std::move(conditions[table.oid]),
                        .publications = std::move(senders[table.oid])});
  }
  for (const pg::UserTable& table : tables) {
    for (const Oid ancestor : table.ancestors) {
      if (const auto root = places.find(ancestor); root != places.end())
        selected[root->second].partitions.push_back(&table);
    }
  }
  mark_direct(connection, selected);
}

std::string Relation::from_clause(const std::string& condition) const {
  std::vector<std::string> all = conditions;
  if (!condition.empty()) all.push_back(condition);
  return fmt::format("FROM {}{}{}", partitioned ? "" : "ONLY ", in_sql,
                     all.empty() ? "" : fmt::format(" WHERE ({})", fmt::join(all, ") AND (")));
}

}  // namespace walcat::source::snapshot
