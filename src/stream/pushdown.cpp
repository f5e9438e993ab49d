#include "walcat/stream/pushdown.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "walcat/base/text.hpp"
#include "walcat/plugin/options.hpp"

namespace walcat::stream {
namespace {

using Words = std::vector<std::string>;

/// Empty if the plugin, which knows only whole names and *, cannot say it.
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

/// Whether the plugin can say it.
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

/// The plugin knows a partition only by its own name. So the pattern must name, with its schema, a
/// table that is there and is not partitioned.
bool needs_no_partitions(const Pattern& pattern, const pg::UserTables& tables) {
  bool found = false;
  for (const pg::UserTable& table : tables) {
    if (!table.lineage.matches(pattern)) continue;
    if (table.partitioned) return false;
    found = true;
  }
  return found && pattern.parts().size() == 2 &&
         std::ranges::none_of(pattern.parts(), &Glob::matches_all);
}

}  // namespace

PluginOptions wal2json_pushdown(const OutputSettings& settings, const pg::UserTables& tables,
                                const Encoding& encoding) {
  const FilterSettings& filter = settings.filter;
  PluginOptions options;
  const auto offer = [&](const char* name, const auto& items) {
    if (plugin::option_value(settings.options, name)) return;
    options.push_back({name, fmt::to_string(fmt::join(items, ","))});
  };

  Words added;
  const bool exact = std::ranges::all_of(filter.tables, [&](const Pattern& pattern) {
    return needs_no_partitions(pattern, tables) && add_entries(pattern, encoding, added);
  });
  if (exact && !added.empty()) offer("add-tables", added);

  Words filtered;
  for (const Pattern& pattern : filter.excluded_tables) add_entries(pattern, encoding, filtered);
  if (!filtered.empty()) offer("filter-tables", filtered);

  if (filter.ops != Ops::all()) {
    auto actions = filter.ops.names();
    std::erase(actions, name_of(Op::message));
    offer("actions", actions);
  }
  return options;
}

}  // namespace walcat::stream
