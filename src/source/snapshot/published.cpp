#include "walcat/source/snapshot/published.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "walcat/base/server_version.hpp"
#include "walcat/base/text.hpp"
#include "walcat/value/literal.hpp"

namespace walcat::source::snapshot {
namespace {

using change::Oid;

// Both queries give a row for each table and each publication that sends it.

// This is the function behind pg_publication_tables. It looks at what is there now, so a table that
// has just been dropped is left for its read to fail on.
constexpr const char* servers_word_query = R"(
  SELECT asked.relid, pg_get_expr(sent.qual, sent.relid) AS filter, sent.attrs::int2[] AS columns
  FROM unnest('{{{}}}'::oid[], '{{{}}}'::oid[]) asked (relid, pubid)
  JOIN pg_publication p ON p.oid = asked.pubid
  LEFT JOIN pg_get_publication_tables(ARRAY[p.pubname::text], asked.relid) sent ON true
  WHERE sent.relid IS NOT NULL OR pg_relation_is_publishable(asked.relid) IS NULL)";

// Earlier servers answer only for all tables at once, and wait for a lock on each. They get no new
// clauses, so pg::Publication has all their rules.
constexpr const char* row_filters_query = R"(
  SELECT relid, pg_get_expr(prqual, prrelid) AS filter
  FROM unnest('{{{}}}'::oid[], '{{{}}}'::oid[]) asked (relid, member)
  LEFT JOIN pg_publication_rel r ON r.oid = member)";

/// What the publications together send of a table.
struct Sent {
  /// Empty for a publication that sends all rows.
  std::vector<std::string> filters;
  std::set<std::int16_t> columns;
};

std::map<Oid, Sent> read_sent(pg::Connection& connection, const std::vector<Selected>& tables) {
  const bool can_ask = connection.server_version() >= since::publication_of_table;
  std::vector<Oid> oids;
  std::vector<Oid> entries;
  for (const Selected& selected : tables) {
    for (const pg::Publication* publication : selected.publications) {
      const auto* const member = publication->restriction_of(*selected.table);
      const Oid restriction = member != nullptr ? member->oid : 0;
      oids.push_back(selected.table->oid);
      entries.push_back(can_ask ? publication->oid : restriction);
    }
  }
  const pg::Result rows =
      connection.query(fmt::format(fmt::runtime(can_ask ? servers_word_query : row_filters_query),
                                   fmt::join(oids, ","), fmt::join(entries, ",")),
                       "ask what is published");
  std::map<Oid, Sent> all;
  for (int row = 0; row < rows.rows(); ++row) {
    Sent& sent = all[rows.oid("relid", row)];
    sent.filters.push_back(rows.value("filter", row));
    value::walk_array(
        rows.value("columns", row), ',', [](char) {},
        [&](std::optional<std::string_view> number) {
          sent.columns.insert(parse_number<std::int16_t>(number.value_or("")).value_or(0));
        });
  }
  return all;
}

}  // namespace

std::vector<Selected> as_published(pg::Connection& connection, std::vector<Selected> tables) {
  if (tables.empty() || tables.front().publications.empty() ||
      connection.server_version() < since::row_filters)
    return tables;
  std::map<Oid, Sent> all = read_sent(connection, tables);
  std::erase_if(tables, [&](const Selected& one) { return !all.contains(one.table->oid); });
  for (Selected& selected : tables) {
    Sent& sent = all.at(selected.table->oid);
    selected.columns = std::move(sent.columns);
    // A row is sent if it meets the filter of any publication.
    if (std::ranges::none_of(sent.filters, &std::string::empty))
      selected.row_filter = fmt::format("({})", fmt::join(sent.filters, ") OR ("));
  }
  return tables;
}

}  // namespace walcat::source::snapshot
