#include "walcat/source/snapshot/plan.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include "walcat/base/server_version.hpp"
#include "walcat/value/literal.hpp"

namespace walcat::source::snapshot {
namespace {

using catalog::Oid;

// A partition does not share its parent's policies, so row security rules out direct reads.
constexpr const char* members_query = R"(
  SELECT oid, CASE WHEN relkind = 'r' THEN greatest(reltuples, 0)::int8 END AS rows,
         has_table_privilege(oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE')
           AND NOT (relrowsecurity AND (relkind = 'p' OR relispartition)) AS is_direct
  FROM pg_class WHERE oid = ANY ('{{{}}}'::oid[]))";

// The next two queries return a row for each pair of a table and a publication that sends it.
//
// pg_get_publication_tables is the function behind pg_publication_tables. It ignores the snapshot,
// so a table that has just been dropped is kept here, and reading it fails later.
constexpr const char* servers_word_query = R"(
  SELECT asked.relid, pg_get_expr(sent.qual, sent.relid) AS filter, sent.attrs::int2[] AS columns
  FROM unnest('{{{}}}'::oid[], '{{{}}}'::oid[]) asked (relid, pubid)
  JOIN pg_publication p ON p.oid = asked.pubid
  LEFT JOIN pg_get_publication_tables(ARRAY[p.pubname::text], asked.relid) sent ON true
  WHERE sent.relid IS NOT NULL OR pg_relation_is_publishable(asked.relid) IS NULL)";

// Earlier servers run that function only for all tables at once, and wait for a lock on each. Their
// rules will not change, and catalog::Publication knows them all, so only the row filters are read.
constexpr const char* row_filters_query = R"(
  SELECT relid, pg_get_expr(prqual, prrelid) AS filter
  FROM unnest('{{{}}}'::oid[], '{{{}}}'::oid[]) asked (relid, entry)
  LEFT JOIN pg_publication_rel r ON r.oid = entry WHERE entry = 0 OR r.oid IS NOT NULL)";

/// What the publications together send of a table.
struct Sent {
  /// One row filter for each publication; an empty string if the publication sends all rows.
  std::vector<std::string> filters;
  /// The published columns; empty if the server is too old to be asked for them.
  std::set<catalog::ColumnNumber> columns;
};

std::map<Oid, Sent> read_sent(pg::Connection& connection, const std::vector<Part>& parts) {
  const bool can_ask = connection.server_version() >= since::publication_of_table;
  std::vector<Oid> tables;
  std::vector<Oid> entries;
  for (const Part& part : parts) {
    for (const catalog::Publication* publication : part.source.publications) {
      const catalog::Publication::Entry& entry = publication->restriction_of(*part.source.table);
      const Oid with_filter = entry.has_row_filter ? entry.oid : 0;
      tables.push_back(part.source.table->oid);
      entries.push_back(can_ask ? publication->oid : with_filter);
    }
  }
  const pg::Result rows =
      connection.query(fmt::format(fmt::runtime(can_ask ? servers_word_query : row_filters_query),
                                   fmt::join(tables, ","), fmt::join(entries, ",")),
                       "ask what is published");
  std::map<Oid, Sent> all;
  for (int row = 0; row < rows.rows(); ++row) {
    Sent& sent = all[rows.oid("relid", row)];
    sent.filters.push_back(rows.value("filter", row));
    // An array cast from int2vector starts at index 0, so its text has bounds before the brace.
    const std::string columns = rows.value("columns", row);
    for (const auto number : value::split_numbers<catalog::ColumnNumber>(
             columns.substr(std::min(columns.find('{'), columns.size()))))
      sent.columns.insert(number);
  }
  return all;
}

void keep_only(const std::set<catalog::ColumnNumber>& columns, Part& part) {
  const auto is_sent = [&](const change::Column& column) {
    return columns.contains(column.number());
  };
  if (columns.empty() || std::ranges::all_of(part.table->columns, is_sent)) return;
  auto table = std::make_shared<change::Table>(*part.table);
  for (change::Column& column : table->columns) {
    column.hidden = column.hidden || !is_sent(column);
    table->has_key = table->has_key && !(column.hidden && column.in_key);
  }
  table->hides_columns = true;
  table->serial = change::new_serial();
  part.table = std::move(table);
}

void ask_what_is_published(pg::Connection& connection, std::vector<Part>& parts) {
  const std::map<Oid, Sent> all = read_sent(connection, parts);
  std::erase_if(parts, [&](const Part& part) { return !all.contains(part.source.table->oid); });
  for (Part& part : parts) {
    const Sent& sent = all.at(part.source.table->oid);
    keep_only(sent.columns, part);
    // A row is sent if it meets the filter of any publication.
    if (std::ranges::none_of(sent.filters, &std::string::empty))
      part.row_filter = fmt::format("({})", fmt::join(sent.filters, ") OR ("));
  }
}

std::vector<std::string> without_unstreamed(pg::Connection& connection,
                                            const catalog::Source& source) {
  std::vector<std::string> conditions;
  for (const auto& partition : source.partitions) {
    if (partition->is_publishable() || partition->is_partitioned()) continue;
    const std::string bounds =
        connection
            .query(
                fmt::format("SELECT pg_get_partition_constraintdef({}) AS bounds", partition->oid),
                "list the partitions")
            .value("bounds");
    // This lets the planner prune the partition, which may be unreadable on a standby or a foreign
    // server. A partition without a constraint is the table's only partition.
    conditions.push_back(bounds.empty() ? "false" : "NOT " + bounds);
    // Nothing keeps a foreign table's rows within its bounds.
    if (partition->kind == 'f') conditions.push_back(fmt::format("tableoid <> {}", partition->oid));
  }
  return conditions;
}

void choose_relations(pg::Connection& connection, std::vector<Part>& parts) {
  std::map<Oid, Part*> owners;
  std::vector<Oid> oids;
  for (Part& part : parts) {
    part.is_direct = true;
    for (const catalog::Relation* member : part.source.members())
      owners[oids.emplace_back(member->oid)] = &part;
  }
  const pg::Result rows =
      connection.query(fmt::format(members_query, fmt::join(oids, ",")), "check the rights");
  for (int row = 0; row < rows.rows(); ++row) {
    Part& part = *owners.at(rows.oid("oid", row));
    part.is_direct = part.is_direct && rows.is_true("is_direct", row);
    part.estimated_rows += rows.number<std::uint64_t>("rows", row).value_or(0);
  }
  for (Part& part : parts) {
    part.root = {part.source.table.get(), without_unstreamed(connection, part.source)};
    for (const catalog::Relation* member : part.source.members()) {
      if (part.is_direct && !member->is_partitioned()) part.relations.push_back({member});
    }
    if (part.relations.empty()) part.relations.push_back(part.root);
    std::ranges::sort(part.relations, {}, [](const From& from) { return from.table->oid; });
  }
}

}  // namespace

std::string From::clause(const std::string& condition) const {
  std::vector<std::string> all = conditions;
  if (!condition.empty()) all.push_back(condition);
  return fmt::format("FROM {}{}{}", table->is_partitioned() ? "" : "ONLY ", table->in_sql,
                     all.empty() ? "" : fmt::format(" WHERE ({})", fmt::join(all, ") AND (")));
}

std::string Part::query(const From& from) const {
  return fmt::format("SELECT {} {}", fmt::join(values, ", "), from.clause(row_filter));
}

std::vector<Part> plan(pg::Connection& connection, std::vector<Part> parts) {
  if (parts.empty()) return parts;
  if (!parts.front().source.publications.empty() &&
      connection.server_version() >= since::row_filters)
    ask_what_is_published(connection, parts);
  choose_relations(connection, parts);
  for (Part& part : parts) {
    for (const change::Column& column : part.table->columns) {
      // A hidden column is not read, so it needs no privilege. A virtual one is null in the stream.
      const bool is_read = !column.hidden && column.in_catalog->generated != 'v';
      part.values.push_back(is_read ? enquote(column.name_bytes, '"') : "NULL");
    }
  }
  return parts;
}

}  // namespace walcat::source::snapshot
