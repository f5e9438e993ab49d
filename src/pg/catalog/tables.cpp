#include "walcat/pg/catalog/tables.hpp"

#include <algorithm>
#include <concepts>
#include <map>
#include <set>

#include "walcat/base/log.hpp"
#include "walcat/base/server_version.hpp"
#include "walcat/base/text.hpp"

namespace walcat::pg {
namespace {

using change::Oid;

constexpr const char* tables_query = R"(
  SELECT c.oid, n.nspname, c.relname, c.oid::regclass AS in_sql, c.relkind = 'p' AS partitioned,
         (SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid AND c.relispartition) AS parent,
         c.relreplident = 'f' OR i.indexrelid IS NOT NULL AS identified,
         c.relreplident = 'f' AS full_identity, NOT i.indimmediate AS deferrable, {} AS generated
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  LEFT JOIN pg_index i ON i.indrelid = c.oid AND i.indisvalid
    AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END
  WHERE c.relkind IN ('r', 'p') AND c.relpersistence = 'p'
    AND n.nspname NOT IN ('pg_catalog', 'information_schema')
  ORDER BY n.nspname, c.relname)";

constexpr const char* generated_in_identity = R"(
  EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> ''
          AND (c.relreplident = 'f' OR attnum = ANY (i.indkey[:i.indnkeyatts - 1]))))";

IdentityDefect defect_of(const Result& rows, int row) {
  using enum IdentityDefect;
  if (!rows.is_true("identified", row)) return missing;
  if (rows.is_true("deferrable", row)) return deferrable;
  return rows.is_true("generated", row) ? generated : none;
}

/// An argument with commas is read as one pattern and as a list. Only one reading has to match.
void warn_of_unmatched(const Patterns& patterns, const std::predicate<Pattern> auto& matches,
                       const std::invocable<Pattern> auto& warn) {
  std::set<std::string> lists;
  for (const Pattern& pattern : patterns) {
    if (pattern.text() != pattern.argument()) lists.insert(pattern.argument());
  }
  std::set<std::string> matched_as_typed;
  for (const Pattern& pattern : patterns) {
    if (matches(pattern)) {
      matched_as_typed.insert(pattern.text());
    } else if (!lists.contains(pattern.text()) && !matched_as_typed.contains(pattern.argument())) {
      warn(pattern);
    }
  }
}

void check_table_patterns(std::string_view option, const Patterns& patterns,
                          const UserTables& tables, const Encoding& encoding) {
  const auto matches = [&](const Pattern& pattern) {
    std::set<std::string> names;
    std::set<std::string> folded_names;
    for (const UserTable& table : tables) {
      const std::string name = encoding.to_utf8(table.name.name);
      if (!pattern.matches({encoding.to_utf8(table.name.schema), name})) continue;
      names.insert(name);
      folded_names.insert(lower_case(name));
    }
    if (folded_names.size() < names.size() && pattern.parts().back().literals().size() > 1) {
      log::warn("{}={} matches tables whose names differ only in case; double quotes choose one",
                option, pattern.text());
    }
    return !names.empty();
  };
  warn_of_unmatched(patterns, matches, [&](const Pattern& pattern) {
    const auto near_miss = std::ranges::find_if(tables, [&](const UserTable& table) {
      return pattern.matches({lower_case(encoding.to_utf8(table.name.schema)),
                              lower_case(encoding.to_utf8(table.name.name))});
    });
    log::warn("{}={} matches no table{}", option, pattern.text(),
              near_miss != tables.end()
                  ? fmt::format("; {} has capitals", encoding.to_utf8(near_miss->in_sql))
                  : "");
  });
}

void check_column_patterns(Connection& connection, const UserTables& tables,
                           const Patterns& patterns, const Encoding& encoding) {
  const TablesByOid by_oid = index_by_oid(tables);
  const Result rows = connection.query(
      "SELECT attrelid, attname FROM pg_attribute WHERE attnum > 0 AND NOT attisdropped",
      "list the columns");
  const auto matches = [&](const Pattern& pattern) {
    for (int row = 0; row < rows.rows(); ++row) {
      const auto table = by_oid.find(rows.number<Oid>("attrelid", row).value_or(0));
      if (table != by_oid.end() &&
          table->second->lineage.matches(pattern, encoding.to_utf8(rows.value("attname", row))))
        return true;
    }
    return false;
  };
  warn_of_unmatched(patterns, matches, [](const Pattern& pattern) {
    log::warn("--exclude-column={} matches no column", pattern.text());
  });
}

}  // namespace

UserTables list_tables(Connection& connection, const Encoding& encoding) {
  const Result rows = connection.query(
      fmt::format(tables_query, connection.server_version() >= since::published_generated_columns
                                    ? generated_in_identity
                                    : "false"),
      "list the tables");
  const auto name_at = [&](int row) {
    return change::QualifiedName{rows.value("nspname", row), rows.value("relname", row)};
  };
  std::map<std::string, int> row_of;
  for (int row = 0; row < rows.rows(); ++row) row_of[rows.value("oid", row)] = row;

  UserTables tables;
  for (int row = 0; row < rows.rows(); ++row) {
    std::vector<Oid> ancestors;
    std::vector<change::QualifiedName> ancestor_names;
    for (auto up = row_of.find(rows.value("parent", row)); up != row_of.end();
         up = row_of.find(rows.value("parent", up->second))) {
      ancestors.push_back(rows.number<Oid>("oid", up->second).value_or(0));
      ancestor_names.push_back(name_at(up->second));
    }
    tables.push_back({.oid = rows.number<Oid>("oid", row).value_or(0),
                      .name = name_at(row),
                      .in_sql = rows.value("in_sql", row),
                      .partitioned = rows.is_true("partitioned", row),
                      .full_identity = rows.is_true("full_identity", row),
                      .defect = defect_of(rows, row),
                      .ancestors = std::move(ancestors),
                      .lineage = {name_at(row), ancestor_names, encoding}});
  }
  return tables;
}

TablesByOid index_by_oid(const UserTables& tables) {
  TablesByOid by_oid;
  for (const UserTable& table : tables) by_oid[table.oid] = &table;
  return by_oid;
}

void warn_of_doubtful_patterns(Connection& connection, const UserTables& tables,
                               const change::FilterSettings& filter, const Encoding& encoding) {
  check_table_patterns("--table", filter.tables, tables, encoding);
  check_table_patterns("--exclude-table", filter.excluded_tables, tables, encoding);
  if (!filter.excluded_columns.empty()) {
    check_column_patterns(connection, tables, filter.excluded_columns, encoding);
  }
}

std::string name_some(const std::vector<const UserTable*>& tables, const Encoding& encoding) {
  constexpr std::size_t most = 20;
  std::string names;
  for (std::size_t index = 0; index < std::min(tables.size(), most); ++index) {
    names.append(index > 0 ? ", " : "").append(encoding.to_utf8(tables[index]->in_sql));
  }
  return tables.size() > most ? fmt::format("{} and {} more", names, tables.size() - most) : names;
}

}  // namespace walcat::pg
