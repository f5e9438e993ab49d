#include "walcat/plugin/wal2json/pushdown.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "walcat/base/text.hpp"
#include "walcat/plugin/options.hpp"

namespace walcat::plugin::wal2json {
namespace {

using Words = std::vector<std::string>;

/// The plugin knows only whole names and *. Empty if those cannot express the glob.
Words spellings(const Glob& glob, const Encoding& encoding) {
  if (glob.matches_all()) return {"*"};
  Words words;
  for (const std::string& name : glob.literals()) {
    std::string& word = words.emplace_back();
    for (const char c : encoding.from_utf8(name)) {
      if (contains("\\.,*", {&c, 1}) || contains(white_space, {&c, 1})) word += '\\';
      word += c;
    }
  }
  return words;
}

/// Returns false if the plugin cannot express the pattern.
bool add_entries(const Pattern& pattern, const Encoding& encoding, Words& entries) {
  const auto& parts = pattern.parts();
  const std::size_t size_before = entries.size();
  for (const std::string& schema :
       parts.size() > 1 ? spellings(parts.front(), encoding) : Words{"*"}) {
    for (const std::string& name : spellings(parts.back(), encoding)) {
      entries.push_back(fmt::format("{}.{}", schema, name));
    }
  }
  return entries.size() > size_before;
}

/// The plugin knows a table only by the name that it had at the time, and a partition only by its
/// own. So each pattern must name, with its schema, a plain table that has always had that name.
bool can_add_tables(const PatternSet& patterns, const change::UserTables& tables) {
  std::set<const Pattern*> found;
  for (const change::UserTable& table : tables) {
    for (const Pattern* pattern : table.lineage.matching(patterns)) {
      if (table.partitioned || table.may_have_been_renamed) return false;
      found.insert(pattern);
    }
  }
  return std::ranges::all_of(patterns, [&](const Pattern& pattern) {
    return found.contains(&pattern) && pattern.parts().size() == 2 &&
           std::ranges::none_of(pattern.parts(), &Glob::matches_all);
  });
}

}  // namespace

Options pushdown_options(const Options& given, const change::FilterSettings& filter,
                         const change::UserTables& tables, const Encoding& encoding) {
  Options options;
  const auto offer = [&](const char* name, const auto& items) {
    if (option_value(given, name)) return;
    options.push_back({name, fmt::to_string(fmt::join(items, ","))});
  };

  Words added;
  const bool exact = !filter.is_strict && can_add_tables(filter.tables, tables) &&
                     std::ranges::all_of(filter.tables, [&](const Pattern& pattern) {
                       return add_entries(pattern, encoding, added);
                     });
  if (exact && !added.empty()) offer("add-tables", added);

  Words filtered;
  for (const Pattern& pattern : filter.excluded_tables) add_entries(pattern, encoding, filtered);
  if (!filtered.empty()) offer("filter-tables", filtered);

  if (filter.ops != change::Ops::all()) {
    auto actions = filter.ops.names();
    std::erase(actions, name_of(change::Op::message));
    offer("actions", actions);
  }
  return options;
}

}  // namespace walcat::plugin::wal2json
