#include "walcat/format/json_row.hpp"

#include "walcat/format/json_text.hpp"
#include "walcat/format/json_value.hpp"

namespace walcat::format {
namespace {

using change::Cell;
using change::Row;
using namespace std::string_view_literals;

void append_cells(std::string& out, const Row* row, const Row* old_row, bool key_only,
                  ValueWriter& values) {
  if (row == nullptr) {
    out += "null"sv;
    return;
  }
  const std::size_t start = out.size();
  for (const Cell& listed : *row) {
    const Cell* cell = key_only && !listed.column->in_key ? nullptr : with_value(listed, old_row);
    if (cell == nullptr) continue;
    std::string& name = cell->column->written_name;
    if (name.empty()) name = ',' + json_string(cell->column->name) + ':';
    out += name;
    if (cell->state == Cell::State::null) {
      out += "null"sv;
    } else {
      values.append(out, *cell->column, cell->text);
    }
  }
  if (out.size() == start) out += ',';
  out[start] = '{';  // In place of the first comma.
  out += '}';
}

}  // namespace

void append_row(std::string& out, const Row* row, const Row* old_row, ValueWriter& values) {
  append_cells(out, row, old_row, /*key_only=*/false, values);
}

void append_key(std::string& out, const Row* row, const Row* old_row, ValueWriter& values) {
  append_cells(out, row, old_row, /*key_only=*/true, values);
}

void append_unchanged(std::string& out, const Row& row, const Row* old_row) {
  bool any = false;
  for (const Cell& cell : row) {
    if (with_value(cell, old_row) != nullptr) continue;
    out += any ? "," : R"(,"unchanged":[)";
    append_string(out, cell.column->name);
    any = true;
  }
  if (any) out += ']';
}

const Row* keyed_row(const change::Change& change) {
  const auto& annotation = change.table->annotation;
  if (!annotation || !annotation->has_key) return nullptr;
  return change.new_row != nullptr ? change.new_row : change.old_row;
}

}  // namespace walcat::format
