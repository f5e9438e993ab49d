#include "walcat/format/pretty/fields.hpp"

#include <algorithm>
#include <cassert>

#include <fmt/format.h>

#include "walcat/base/encoding.hpp"

namespace walcat::format::pretty {
namespace {

using change::Cell;
using change::Row;

// Enough for the most columns in any script, and little enough to look at for every value.
constexpr std::size_t most_bytes = 4 * SafeText::most_columns;

/// The first place from `at` on that is not inside a character.
std::size_t boundary_from(std::string_view text, std::size_t at) {
  while (at < text.size() && is_continuation(text[at])) ++at;
  return std::min(at, text.size());
}

/// From about `start` on. An ellipsis stands for what is left out at either end.
std::string excerpt(std::string_view text, std::size_t start = 0) {
  const std::size_t begin = boundary_from(text, start);
  const std::size_t end = boundary_from(text, begin + most_bytes);
  return fmt::format("{}{}{}", begin > 0 ? "…" : "", text.substr(begin, end - begin),
                     end < text.size() ? "…" : "");
}

SafeText value_of(const Cell& cell, std::size_t start = 0) {
  using Kind = value::Type::Kind;
  if (cell.state == Cell::State::null) return SafeText{"NULL"};
  const value::Type type = cell.column->type;
  if (type.kind == Kind::boolean && !type.array)
    return SafeText{cell.text == "t" ? "true" : "false"};
  const std::string text = excerpt(cell.text, start);
  const bool is_number =
      type.kind == Kind::number || type.kind == Kind::wide_number || type.kind == Kind::oid;
  return is_number && !type.array ? SafeText{text} : SafeText::literal(text);
}

Field field_of(const Cell& cell) {
  return {SafeText::identifier(cell.column->name), value_of(cell), cell.state == Cell::State::null};
}

Field difference_of(const Cell& before, const Cell& after) {
  Field field = field_of(after);
  field.before = value_of(before);
  // Shortened, two long values would look the same. So they can be shown from near the difference.
  constexpr std::size_t context = 3;
  const auto common = static_cast<std::size_t>(std::ranges::mismatch(before.text, after.text).in1 -
                                               before.text.begin());
  if (common > 2 * context) {
    field.from_difference = {value_of(before, common - context), value_of(after, common - context)};
  }
  return field;
}

bool identifies(const change::Column& column) { return column.in_key || column.in_primary_key; }
bool is_same(const Cell& one, const Cell& other) {
  return one.state == other.state && one.bytes == other.bytes;
}

const Cell* cell_in(const Row* row, const change::Column* column) {
  if (row == nullptr) return nullptr;
  const auto found = std::ranges::lower_bound(*row, column, {}, &Cell::column);
  return found != row->end() && found->column == column ? &*found : nullptr;
}

/// test_decoding leaves the nulls out of an old row, so that a whole row can look like a key. The
/// catalog may be newer than the change, so the row has to bear it out.
bool has_whole_old_row(const change::Change& change) {
  const change::Table& table = *change.table;
  if (change.old_row == nullptr || table.oid != 0 || !table.relation ||
      table.relation->identity != 'f')
    return false;
  // An old key is sent only if it has changed, and none of its columns can be null.
  bool can_be_a_key = true;
  bool has_changed = false;
  std::ptrdiff_t of_primary_key = 0;
  for (const Cell& old : *change.old_row) {
    const catalog::Column* const column = old.column->in_catalog;
    const Cell* const cell = cell_in(change.new_row, old.column);
    can_be_a_key = can_be_a_key && (column == nullptr || column->not_null);
    has_changed = has_changed || (cell != nullptr && !is_same(old, *cell));
    of_primary_key += old.column->in_primary_key ? 1 : 0;
  }
  const bool exceeds_primary_key =
      of_primary_key > 0 && of_primary_key < std::ssize(*change.old_row) &&
      of_primary_key == std::ranges::count(table.columns, true, &change::Column::in_primary_key);
  return !can_be_a_key || !has_changed || exceeds_primary_key;
}

/// An update's columns, by what the server tells of them.
struct Comparison {
  void add(const Cell* old, const Cell& cell) {
    const bool differs =
        old != nullptr && old->state != Cell::State::unchanged && !is_same(*old, cell);
    Field field = differs ? difference_of(*old, cell) : field_of(cell);
    has_difference = has_difference || differs;
    if (identifies(*cell.column)) {
      key.push_back(std::move(field));
    } else if (differs) {
      changed.push_back(std::move(field));
    } else {
      (old != nullptr ? same : unknown).push_back(std::move(field));
    }
  }

  std::vector<Field> key;
  std::vector<Field> changed;
  std::vector<Field> unknown;
  std::vector<Field> same;
  bool has_difference = false;
};

Details details_of_update(const change::Change& change) {
  const bool missing_is_null = has_whole_old_row(change);
  assert(std::ranges::is_sorted(*change.new_row, {}, &Cell::column));
  Comparison columns;
  for (const Cell& listed : *change.new_row) {
    const Cell* const cell = with_value(listed, change.old_row);
    if (cell == nullptr) continue;
    const Cell null{.column = cell->column, .state = Cell::State::null};
    const Cell* const old = cell_in(change.old_row, cell->column);
    columns.add(old == nullptr && missing_is_null ? &null : old, *cell);
  }

  Details details;
  if (change.old_row != nullptr && !columns.has_difference && columns.unknown.empty()) {
    details.remark = change.table->hides_columns ? "(no change in these columns)" : "(no change)";
  }
  // Without a key, only the other values tell which row it is.
  if (!columns.key.empty()) columns.same.clear();
  for (auto* part : {&columns.key, &columns.changed, &columns.unknown, &columns.same})
    std::ranges::move(*part, std::back_inserter(details.fields));
  return details;
}

}  // namespace

Details details_of(const change::Change& change) {
  if (change.op == change::Op::truncate) return {};
  if (change.op == change::Op::update && change.new_row != nullptr)
    return details_of_update(change);
  if (change.old_row == nullptr && change.new_row == nullptr)
    return {.remark = "(no replica identity)"};
  Details details;
  for (const bool is_key : {true, false}) {
    for (const Cell& cell : change.before()) {
      if (identifies(*cell.column) == is_key && cell.state != Cell::State::unchanged)
        details.fields.push_back(field_of(cell));
    }
  }
  return details;
}

Details details_of(const change::Message& message) {
  const std::string_view bytes = message.content.substr(0, SafeText::most_columns);
  const std::string content =
      message.is_text
          ? excerpt(message.text)
          : fmt::format("\\x{:02x}",
                        fmt::join(std::vector<std::uint8_t>(bytes.begin(), bytes.end()), ""));
  return {.fields = {{SafeText{"prefix"}, SafeText::literal(excerpt(message.prefix))},
                     {SafeText{"content"}, SafeText::literal(content)}}};
}

}  // namespace walcat::format::pretty
