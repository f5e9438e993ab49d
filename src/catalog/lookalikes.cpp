#include "walcat/catalog/lookalikes.hpp"

#include <algorithm>
#include <ranges>

namespace walcat::catalog {

bool may_have_been_below(const std::set<std::string>& columns, bool has_all, const History& parent,
                         const Catalog& catalog) {
  const Relation& above = parent.latest();
  auto inherited = above.live_columns();
  if (inherited.empty()) return false;  // It would resemble every table.
  if (above.is_partitioned() && columns.size() > above.columns.size()) return false;

  const bool has_only_its_columns = std::ranges::all_of(
      columns, [&](const std::string& name) { return above.column(name) != nullptr; });
  // A parent that is younger than the change may have replaced one with fewer columns.
  if (has_only_its_columns && (!has_all || !catalog.is_past(above.created_by))) return true;
  return std::ranges::all_of(inherited, [&](const Column& column) {
    return columns.contains(column.name) || !catalog.is_past(column.altered_by()) ||
           column.generated != '\0' || (!has_all && !above.is_partitioned());
  });
}

bool may_have_left(const std::set<std::string>& columns, const std::set<std::string>& written,
                   bool is_table_written, const Relation& parent) {
  return (is_table_written || !parent.is_partitioned()) && !written.empty() &&
         std::ranges::all_of(columns, [&](const std::string& name) {
           return written.contains(name) ||
                  (!parent.is_partitioned() && parent.column(name) == nullptr);
         });
}

std::vector<std::pair<const History*, Alias>> unseen_parents(const History& table,
                                                             const Relation* before,
                                                             const Catalog& catalog) {
  const Relation& now = table.latest();
  const bool has_parent = now.parent != 0 || (before != nullptr && before->parent != 0);
  // The stream has then had each row, with the columns of its time.
  const bool was_logged = !now.is_unlogged &&
                          now.file == (before != nullptr ? before->file : now.oid) &&
                          !now.is_partitioned();
  std::set<std::string> columns;
  std::set<std::string> written;
  Xid left_by = 0;
  for (const Column& column : now.live_columns()) {
    const Column* const earlier = before != nullptr ? before->column(column.number) : nullptr;
    const std::set<std::string> names = table.names_of(column.number);
    columns.insert(names.begin(), names.end());
    if (catalog.is_past(column.altered_by()) ||
        (earlier != nullptr && earlier->altered_by() == column.altered_by()))
      continue;
    written.insert(names.begin(), names.end());
    left_by = column.altered_by();
  }
  const bool has_stayed =
      now.parent != 0 && (catalog.is_past(now.attached_by) ||
                          (before != nullptr && before->attached_by == now.attached_by));
  if (written.empty() || has_stayed || (has_parent && was_logged)) return {};

  const bool is_written = !catalog.is_past(now.written_by) &&
                          (before == nullptr || before->written_by != now.written_by);
  const auto types_of = [](const Relation& of) {
    return of.live_columns() | std::views::transform(&Column::type);
  };
  std::vector<std::pair<const History*, Alias>> found;
  for (const History* parent : catalog.parents()) {
    const Relation& above = parent->latest();
    if (parent == &table || above.oid == now.parent ||
        !may_have_left(columns, written, is_written, above))
      continue;
    // It may have changed its columns since, so more columns than the parent's prove nothing.
    std::set<std::string> shared = written;
    std::erase_if(shared, [&](const std::string& name) { return above.column(name) == nullptr; });
    const bool may_be_renamed = before == nullptr && !was_logged && !has_parent &&
                                above.is_partitioned() &&
                                std::ranges::equal(types_of(now), types_of(above));
    const auto is_shared = [&](const Column& column) {
      return shared.contains(column.name) || !catalog.is_past(column.altered_by());
    };
    if (may_be_renamed || (!shared.empty() && std::ranges::all_of(above.live_columns(), is_shared)))
      found.emplace_back(parent, Alias{{}, has_parent ? Kin::rival : Kin::parent, true, left_by});
  }
  return found;
}

std::map<std::string, std::set<std::string>> names_in_parent(const std::set<std::string>& columns,
                                                             const History& parent,
                                                             const Catalog& catalog) {
  std::map<std::string, std::set<std::string>> found;
  std::set<std::string> unmatched;
  for (const Column& column : parent.latest().columns) {
    if (column.is_dropped && catalog.is_past(column.altered_by())) continue;
    const std::set<std::string> names = parent.names_of(column.number);
    for (const std::string& name : names) {
      if (columns.contains(name)) found[name].insert(names.begin(), names.end());
    }
    if (std::ranges::none_of(names,
                             [&](const std::string& name) { return columns.contains(name); }))
      unmatched.insert(names.begin(), names.end());
  }
  // Any of the rest may be any of those, after a rename in one of the two tables.
  for (const std::string& name : columns) found.try_emplace(name, unmatched);
  return found;
}

}  // namespace walcat::catalog
