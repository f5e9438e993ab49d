#include "walcat/change/table.hpp"

#include <atomic>
#include <set>
#include <string_view>

#include <fmt/core.h>

namespace walcat::change {

std::uint64_t new_serial() {
  static std::atomic<std::uint64_t> last;
  return ++last;
}

void Table::follow(const Table& earlier) {
  const auto is_excluded = [](const Column& column) {
    return column.excluded || column.was_excluded;
  };
  if (std::ranges::none_of(earlier.columns, is_excluded)) return;
  std::set<std::string_view> earlier_names;
  std::set<std::string_view> excluded_names;
  for (const Column& column : earlier.columns) {
    earlier_names.insert(column.name);
    if (is_excluded(column)) excluded_names.insert(column.name);
  }
  const auto replaces_excluded = [&](const Column& column) {
    if (!has_all_columns || !earlier.has_all_columns || column.index >= earlier.columns.size())
      return false;
    return is_excluded(earlier.columns[column.index]);
  };
  for (Column& column : columns) {
    column.was_excluded = earlier_names.contains(column.name) ? excluded_names.contains(column.name)
                                                              : replaces_excluded(column);
  }
}

std::string quoted(const QualifiedName& name) {
  return fmt::format("\"{}\"", printable(name.schema + "." + name.name));
}

std::string column_subject(const Table& table, const Column& column) {
  return fmt::format("column \"{}\" of table {}", printable(column.name), quoted(table.name));
}

}  // namespace walcat::change
