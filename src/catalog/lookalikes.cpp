#include "walcat/catalog/lookalikes.hpp"

#include <algorithm>

namespace walcat::catalog {
namespace {

/// The table may have gained columns since it left, so extra columns do not rule the parent out.
bool has_columns_of(const std::set<std::string>& columns, const Relation& parent,
                    const Catalog& catalog) {
  const auto is_shared = [&](const Column& column) { return columns.contains(column.name); };
  return std::ranges::any_of(parent.live_columns(), is_shared) &&
         std::ranges::all_of(parent.live_columns(), [&](const Column& column) {
           return is_shared(column) || !catalog.is_past(column.altered_by());
         });
}

bool has_types_of(const Relation& table, const Relation& parent) {
  return parent.is_partitioned() && std::ranges::equal(table.live_columns(), parent.live_columns(),
                                                       {}, &Column::type, &Column::type);
}

}  // namespace

bool may_have_been_below(const std::set<std::string>& columns, bool has_all, const History& parent,
                         const Catalog& catalog) {
  const Relation& above = parent.latest();
  auto inherited = above.live_columns();
  if (inherited.empty()) return false;  // Such a parent would resemble every table.
  if (above.is_partitioned() && columns.size() > above.columns.size()) return false;

  const bool has_only_its_columns = std::ranges::all_of(
      columns, [&](const std::string& name) { return above.column(name) != nullptr; });
  // A parent created after the change may have replaced an earlier parent with fewer columns.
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
                                                             const Relation& before,
                                                             const Catalog& catalog) {
  const Relation& now = table.latest();
  const auto is_new = [&](Xid writer, Xid earlier) {
    return writer != earlier && !catalog.is_past(writer);
  };
  const bool has_parent = now.parent != 0 || before.parent != 0;
  // If so, the stream has brought every row, with the columns that the table had at the time.
  const bool was_logged = !now.is_unlogged && now.file == before.file && !now.is_partitioned();
  const bool has_stayed = now.parent != 0 && !is_new(now.attached_by, before.attached_by);
  if (has_stayed || (has_parent && was_logged)) return {};

  std::set<std::string> columns;
  std::set<std::string> written;
  Alias how{.kin = has_parent ? Kin::rival : Kin::parent, .is_guess = true};
  for (const Column& column : now.live_columns()) {
    const Column* const earlier = before.column(column.number);
    columns.merge(table.names_of(column.number));
    if (!is_new(column.altered_by(), earlier != nullptr ? earlier->altered_by() : 0)) continue;
    written.merge(table.names_of(column.number));
    how.ended_by = column.altered_by();
  }
  if (written.empty()) return {};

  const bool may_be_renamed = before.columns.empty() && !was_logged && !has_parent;
  std::vector<std::pair<const History*, Alias>> found;
  for (const History* parent : catalog.parents()) {
    const Relation& above = parent->latest();
    if (parent != &table && above.oid != now.parent &&
        may_have_left(columns, written, is_new(now.written_by, before.written_by), above) &&
        (has_columns_of(written, above, catalog) || (may_be_renamed && has_types_of(now, above))))
      found.emplace_back(parent, how);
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
  // After a rename in either table, an unmatched child column may be any unmatched parent column.
  for (const std::string& name : columns) found.try_emplace(name, unmatched);
  return found;
}

}  // namespace walcat::catalog
