#include "walcat/pg/catalog/pattern_check.hpp"

#include <map>
#include <set>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/text.hpp"
#include "walcat/pg/catalog/tables.hpp"

namespace walcat::pg {
namespace {

/// An argument with commas is read as one pattern and as a list. Only one reading has to match.
std::vector<const Pattern*> unmatched(const PatternSet& patterns, const auto& matched) {
  std::set<std::string> lists;
  for (const Pattern& pattern : patterns) {
    if (pattern.text() != pattern.argument()) lists.insert(pattern.argument());
  }
  std::set<std::string> matched_as_typed;
  std::vector<const Pattern*> found;
  for (const Pattern& pattern : patterns) {
    if (matched.contains(&pattern)) {
      matched_as_typed.insert(pattern.text());
    } else if (!lists.contains(pattern.text()) && !matched_as_typed.contains(pattern.argument())) {
      found.push_back(&pattern);
    }
  }
  return found;
}

void check_table_patterns(std::string_view option, const PatternSet& patterns,
                          const UserTables& tables, const Encoding& encoding,
                          std::vector<std::string>& failures) {
  if (patterns.empty()) return;
  // For each pattern, the spellings of each name in lower case.
  std::map<const Pattern*, std::map<std::string, std::string>> matched;
  std::set<const Pattern*> ambiguous;
  std::map<const Pattern*, const UserTable*> near_misses;
  for (const UserTable& table : tables) {
    const std::vector names{table.name.schema, table.name.name};
    const std::vector folded{lower_case(names[0]), lower_case(names[1])};
    for (const Pattern* pattern : patterns.matching(names)) {
      auto& spellings = matched[pattern];
      if (pattern->parts().back().literals().size() > 1 &&
          spellings.try_emplace(folded[1], names[1]).first->second != names[1])
        ambiguous.insert(pattern);
    }
    if (folded == names) continue;
    for (const Pattern* pattern : patterns.matching(folded))
      near_misses.try_emplace(pattern, &table);
  }
  for (const Pattern* pattern : ambiguous)
    log::warn("{}={} matches tables whose names differ only in case; double quotes choose one",
              option, pattern->text());
  for (const Pattern* pattern : unmatched(patterns, matched)) {
    const UserTable* near_miss = near_misses[pattern];
    failures.push_back(fmt::format(
        "{}={} matches no table{}", option, pattern->text(),
        near_miss != nullptr ? fmt::format("; {} has capitals", encoding.to_utf8(near_miss->in_sql))
                             : ""));
  }
}

void check_column_patterns(Connection& connection, const UserTables& tables,
                           const change::FilterSettings& filter, const Encoding& encoding,
                           std::vector<std::string>& failures) {
  const TablesByOid by_oid = index_by_oid(tables);
  const Result rows = connection.query(
      "SELECT attrelid, attname FROM pg_attribute WHERE attnum > 0 AND NOT attisdropped",
      "list the columns");
  std::set<const Pattern*> matched;
  for (int row = 0; row < rows.rows(); ++row) {
    const auto table = by_oid.find(rows.oid("attrelid", row));
    if (table == by_oid.end()) continue;
    const std::string name = encoding.to_utf8(rows.value("attname", row));
    for (const PatternSet* patterns : {&filter.columns, &filter.excluded_columns}) {
      for (const Pattern* pattern : table->second->lineage.matching(*patterns, name))
        matched.insert(pattern);
    }
  }
  for (const Pattern* pattern : unmatched(filter.columns, matched))
    failures.push_back(fmt::format("--column={} matches no column", pattern->text()));
  for (const Pattern* pattern : unmatched(filter.excluded_columns, matched))
    failures.push_back(fmt::format("--exclude-column={} matches no column", pattern->text()));
}

}  // namespace

void check_patterns(Connection& connection, const UserTables& tables,
                    const change::FilterSettings& filter, const Encoding& encoding) {
  std::vector<std::string> failures;
  check_table_patterns("--table", filter.tables, tables, encoding, failures);
  check_table_patterns("--exclude-table", filter.excluded_tables, tables, encoding, failures);
  if (filter.names_columns()) check_column_patterns(connection, tables, filter, encoding, failures);
  if (filter.is_strict && !failures.empty()) {
    throw Error{ErrorKind::refused, fmt::to_string(fmt::join(failures, ", and ")),
                "Correct the pattern, or leave out --strict."};
  }
  for (const std::string& failure : failures) log::write(log::Level::warning, failure);
}

}  // namespace walcat::pg
