#include "walcat/format/json_row.hpp"

#include <cassert>

#include "walcat/base/encoding.hpp"
#include "walcat/format/json_text.hpp"

namespace walcat::format {
namespace {

using change::Cell;
using change::Row;
using namespace std::string_view_literals;

/// Makes an object of the members from `start` on, and puts `name` before it, unless there are
/// none.
void name_object(std::string& out, std::size_t start, std::string_view name) {
  if (out.size() == start) return;
  enclose(out, start, "{}");
  out.insert(start, name);
}

}  // namespace

std::string name_members(const change::QualifiedName& table) {
  return R"(,"schema":)" + json_string(table.schema) + R"(,"table":)" + json_string(table.name);
}

JsonRows::JsonRows(const change::Table& table) {
  const auto keep = [&](std::string_view member, std::string_view name, std::string_view bytes) {
    if (is_lossy(name, bytes)) append_base64_string(lost_names_ += member, bytes);
  };
  keep(R"(,"schema":)", table.name.schema, table.name_bytes.schema);
  keep(R"(,"table":)", table.name.name, table.name_bytes.name);
  const std::size_t start = lost_names_.size();
  for (const change::Column& column : table.columns) {
    members_.push_back(',' + json_string(column.name) + ':');
    if (!column.hidden) keep(members_.back(), column.name, column.name_bytes);
  }
  name_object(lost_names_, start, R"(,"columns":)");
}

void JsonRows::append(std::string& out, Part part, const Row* row, const Row* old_row,
                      ValueWriter& values) const {
  if (row == nullptr) {
    out += "null"sv;
    return;
  }
  const std::size_t start = out.size();
  for (const Cell& listed : *row) {
    const Cell* cell =
        part == Part::key && !listed.column->in_key ? nullptr : with_value(listed, old_row);
    if (cell == nullptr) continue;
    assert(!cell->column->hidden && cell->column->index < members_.size());
    out += members_[cell->column->index];
    if (cell->state == Cell::State::null) {
      out += "null"sv;
    } else {
      values.append(out, *cell->column, cell->text);
    }
  }
  enclose(out, start, "{}");
}

void JsonRows::append_unchanged(std::string& out, const change::Change& change) {
  if (change.new_row == nullptr) return;
  bool any = false;
  for (const Cell& cell : *change.new_row) {
    if (with_value(cell, change.old_row) != nullptr) continue;
    out += any ? "," : R"(,"unchanged":[)";
    append_string(out, cell.column->name);
    any = true;
  }
  if (any) out += ']';
}

void JsonRows::append_lost_bytes(std::string& out, const change::Change& change) const {
  const auto append_values = [&](std::string_view name, const Row& row) {
    const std::size_t start = out.size();
    for (const Cell& listed : row) {
      if (const Cell* cell = with_value(listed, change.old_row); cell != nullptr && cell->is_lossy)
        append_base64_string(out += members_[cell->column->index], cell->bytes);
    }
    name_object(out, start, name);
  };
  const std::size_t start = out.size();
  if (!lost_names_.empty()) out += lost_names_;
  if (change.new_row != nullptr) append_values(R"(,"new":)", *change.new_row);
  if (change.old_row != nullptr) append_values(R"(,"old":)", *change.old_row);
  name_object(out, start, R"(,"base64":)");
}

}  // namespace walcat::format
