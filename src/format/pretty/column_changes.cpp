#include "walcat/format/pretty/column_changes.hpp"

#include <algorithm>
#include <ranges>

namespace walcat::format::pretty {

ColumnChanges::ColumnChanges(const change::Context& context, bool hides_columns)
    : context_(context), hides_columns_(hides_columns) {
  for (const auto& [oid, history] : context_.catalog().histories()) note_table(oid);
  context_.catalog().set_listener([this](catalog::Oid oid) { note_table(oid); });
}

void ColumnChanges::note_table(catalog::Oid oid) {
  const catalog::History* const history = context_.catalog().history(oid);
  if (history == nullptr || history->gone_at) {
    first_versions_.erase(oid);
  } else {
    first_versions_.try_emplace(oid, history->versions.front());
  }
}

std::vector<Field> ColumnChanges::before(const change::Change& change) {
  const change::Table& table = *change.table;
  if (!table.has_all_columns || change.new_row == nullptr) return {};
  const catalog::Oid oid = table.oid == 0 && table.relation ? table.relation->oid : table.oid;
  known_.trim();
  Known& known =
      known_.get(oid != 0 ? std::to_string(oid) : table.name.schema + '.' + table.name.name,
                 [] { return Known{}; });
  if (known.serial == table.serial) return {};
  const std::vector<Column> now = columns_of(table);
  const Known earlier = std::exchange(known, {table.serial, now});
  return compare(earlier.serial != 0 ? earlier.columns : first_columns(change, now), now);
}

std::vector<ColumnChanges::Column> ColumnChanges::columns_of(const change::Table& table) const {
  const catalog::Catalog& catalog = context_.catalog();
  std::vector<Column> columns;
  for (const change::Column& column : table.columns) {
    Column& shown = columns.emplace_back(Column{.number = column.number(),
                                                .name = column.name,
                                                .type = column.type_in_sql,
                                                .is_hidden = column.hidden});
    const catalog::DataType* type = column.type_oid != 0 ? context_.type_of(column) : nullptr;
    // test_decoding leaves out the modifier.
    if (const catalog::Column* stored = column.in_catalog;
        column.type_oid == 0 && stored != nullptr && catalog.is_past(stored->altered_by()))
      type = catalog.type(stored->type, stored->type_modifier);
    if (type == nullptr || (column.type_oid == 0 && type->without_modifier != shown.type)) continue;
    shown.type = type->without_modifier;
    shown.type_with_modifier = type->with_modifier;
  }
  return columns;
}

std::vector<ColumnChanges::Column> ColumnChanges::first_columns(
    const change::Change& change, const std::vector<Column>& now) const {
  const auto& relation = change.table->relation;
  const auto first = relation ? first_versions_.find(relation->oid) : first_versions_.end();
  if (first == first_versions_.end() || first->second.seen_at > change.lsn) return now;

  std::vector<Column> columns;
  for (const catalog::Column& column : first->second.table->live_columns()) {
    // The stream also lacks columns that are not published. A dropped one may have been hidden.
    const catalog::Column* const later = relation->column(column.number);
    const bool is_dropped = !hides_columns_ && later != nullptr && later->is_dropped;
    const bool is_streamed = std::ranges::any_of(now, [&](const Column& shown) {
      return shown.number != 0 ? shown.number == column.number : shown.name == column.name;
    });
    if (!is_dropped && !is_streamed) continue;
    const catalog::DataType* const type =
        context_.catalog().type(column.type, column.type_modifier);
    columns.push_back({column.number, column.name, type != nullptr ? type->without_modifier : "",
                       type != nullptr ? type->with_modifier : ""});
  }
  return columns;
}

std::vector<Field> ColumnChanges::compare(std::vector<Column> earlier,
                                          const std::vector<Column>& now) {
  const auto marked = [](std::string_view mark, const Column& column) {
    return SafeText{mark} += SafeText::identifier(column.name);
  };
  const auto type_of = [](const Column& column) {
    return SafeText{column.type_with_modifier.empty() ? column.type : column.type_with_modifier};
  };
  const auto differ = [](const std::string& one, const std::string& other) {
    return !one.empty() && !other.empty() && one != other;
  };

  std::vector<Field> fields;
  for (const Column& column : now) {
    const auto old = std::ranges::find_if(earlier, [&](const Column& other) {
      return column.number != 0 && other.number != 0 ? other.number == column.number
                                                     : other.name == column.name;
    });
    if (old == earlier.end()) {
      if (!column.is_hidden)
        fields.push_back({.name = marked("+", column), .value = type_of(column), .separator = " "});
      continue;
    }
    const Column was = std::move(*old);
    earlier.erase(old);
    if (was.is_hidden || column.is_hidden) continue;
    if (was.name != column.name) {
      fields.push_back(
          {.name = marked("", was), .value = marked("", column), .separator = " renamed to "});
    }
    if (differ(was.type, column.type) || differ(was.type_with_modifier, column.type_with_modifier))
      fields.push_back(
          {.name = marked("", column), .value = type_of(column), .before = type_of(was)});
  }
  // Drops come first, because a new column can have the name of a dropped one.
  for (const Column& column : earlier | std::views::reverse) {
    if (!column.is_hidden)
      fields.insert(fields.begin(), {.name = marked("-", column), .separator = ""});
  }
  return fields;
}

}  // namespace walcat::format::pretty
