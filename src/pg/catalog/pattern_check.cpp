#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/text.hpp"
#include "walcat/pg/catalog/findings.hpp"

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

void check_table_patterns(std::string_view option, const PatternSet& patterns, const Survey& survey,
                          std::vector<std::string>& failures) {
  if (patterns.empty()) return;
  // For each pattern, maps each matched name in lower case to the first spelling found.
  std::map<const Pattern*, std::map<std::string, std::string>> matched;
  std::set<const Pattern*> ambiguous;
  std::map<const Pattern*, const catalog::Relation*> near_misses;
  for (const catalog::Relation* table : survey.tables()) {
    const std::vector names{table->name.schema, table->name.name};
    const std::vector folded{lower_case(names[0]), lower_case(names[1])};
    for (const Pattern* pattern : patterns.matching(names)) {
      auto& spellings = matched[pattern];
      if (pattern->parts().back().literals().size() > 1 &&
          spellings.try_emplace(folded[1], names[1]).first->second != names[1])
        ambiguous.insert(pattern);
    }
    if (folded == names) continue;
    for (const Pattern* pattern : patterns.matching(folded))
      near_misses.try_emplace(pattern, table);
  }
  for (const Pattern* pattern : ambiguous)
    log::warn("{}={} matches tables whose names differ only in case; double quotes choose one",
              option, pattern->text());
  for (const Pattern* pattern : unmatched(patterns, matched)) {
    const catalog::Relation* near_miss = near_misses[pattern];
    failures.push_back(fmt::format(
        "{}={} matches no table{}", option, pattern->text(),
        near_miss != nullptr ? fmt::format("; {} has capitals", survey.name(*near_miss)) : ""));
  }
}

/// The patterns that match some column, under any name that the column or its table has had.
std::set<const Pattern*> matching_columns(const PatternSet& patterns, const Survey& survey,
                                          const TableList& tables) {
  std::set<const Pattern*> matched;
  for (const catalog::Relation* table : patterns.empty() ? TableList{} : tables) {
    const change::Lineage lineage = survey.lineage(*table);
    for (const catalog::Column& column : table->columns) {
      for (const std::string& name : lineage.names_of(column)) {
        for (const auto& entry : lineage.entries()) {
          std::ranges::copy(patterns.matching({entry.name.schema, entry.name.name, name}),
                            std::inserter(matched, matched.end()));
        }
      }
    }
  }
  return matched;
}

// If the table exists without the column, the column may have been renamed, and would then leak.
void require_no_such_table(const Pattern& column, const Survey& survey) {
  if (column.parts().size() < 2) return;
  const Pattern pattern = column.without_last_part();
  const auto table = std::ranges::find_if(survey.tables(), [&](const catalog::Relation* one) {
    return pattern.matches({one->name.schema, one->name.name});
  });
  if (pattern.parts().back().literals().empty() || table == survey.tables().end()) return;
  throw Error{ErrorKind::refused,
              fmt::format("--exclude-column={} matches no column of table {}",
                          printable(column.text()), survey.name(**table)),
              "If the column has been renamed, give its present name. For a column that is yet to "
              "come, leave out the table's name."};
}

void require_columns(const change::VouchedKey& key, const Survey& survey) {
  const auto has_key = [&](const catalog::Relation* table) {
    const auto has_column = [&](const Glob& name) {
      return std::ranges::any_of(table->live_columns(),
                                 [&](const auto& column) { return name.matches(column.name); });
    };
    return key.table.matches({table->name.schema, table->name.name}) &&
           std::ranges::all_of(key.columns, has_column);
  };
  if (std::ranges::any_of(survey.tables(), has_key)) return;
  throw Error{ErrorKind::refused,
              fmt::format("--key={} matches no table with those columns", printable(key.text))};
}

}  // namespace

// A dropped table counts too, because the backlog may have its changes.
Findings find_unmatched_masks(const Survey& survey) {
  TableList tables;
  for (const auto& [oid, history] : survey.catalog().histories())
    tables.push_back(&history.latest());
  Findings findings;
  for (const change::Mask& mask : survey.filter().masks) {
    for (const Pattern* pattern :
         unmatched(mask.columns, matching_columns(mask.columns, survey, tables))) {
      findings.push_back({Finding::Level::critical, "mask",
                          fmt::format("--mask={} matches no column", printable(pattern->text())),
                          "If the column has been renamed, give its present name. A name with "
                          "capitals needs them here too."});
    }
  }
  return findings;
}

void check_patterns(const Survey& survey) {
  const change::FilterSettings& filter = survey.filter();
  for (const change::VouchedKey& key : filter.keys) require_columns(key, survey);

  std::vector<std::string> failures;
  check_table_patterns("--table", filter.tables, survey, failures);
  for (const Pattern* pattern :
       unmatched(filter.columns, matching_columns(filter.columns, survey, survey.tables())))
    failures.push_back(fmt::format("--column={} matches no column", pattern->text()));
  const std::size_t of_inclusions = failures.size();
  check_table_patterns("--exclude-table", filter.excluded_tables, survey, failures);
  for (const Pattern* pattern :
       unmatched(filter.excluded_columns,
                 matching_columns(filter.excluded_columns, survey, survey.tables()))) {
    require_no_such_table(*pattern, survey);
    failures.push_back(fmt::format("--exclude-column={} matches no column", pattern->text()));
  }
  if (filter.lacks_history && failures.size() > of_inclusions) {
    throw Error{ErrorKind::refused, failures.back(),
                "After a rename, the feed still hides what this run would show. Give the "
                "connection, the publication and the filters without the feed's other options."};
  }
  if (filter.is_strict && !failures.empty()) {
    throw Error{ErrorKind::refused, fmt::to_string(fmt::join(failures, ", and ")),
                "Correct the pattern, or leave out --strict."};
  }
  for (const std::string& failure : failures) log::write(log::Level::warning, failure);
}

}  // namespace walcat::pg
