#include "walcat/plugin/test_decoding/row_reader.hpp"

#include <algorithm>

#include "walcat/plugin/transcoder.hpp"

namespace walcat::plugin::test_decoding {
namespace {

using KnownTable = RowReader::KnownTable;

/// Returns the name and the type.
std::pair<std::string_view, std::string_view> read_heading(Scanner& scanner) {
  const std::string_view name = scanner.identifier();
  scanner.expect("[");
  const std::string_view type = scanner.type();
  scanner.expect("]:");
  return {name, type};
}

/// Returns whether the row's columns are the table's first known ones, in order, as is usual.
bool read_fields(Scanner& scanner, const KnownTable& known, RowReader::Row& row) {
  row.is_present = !scanner.accept(" (no-tuple-data)");
  bool as_expected = true;
  while (row.is_present && !scanner.rest().starts_with(" new-tuple:") && scanner.accept(" ")) {
    const std::string_view start = scanner.rest();
    const std::size_t index = row.fields.size();
    as_expected =
        as_expected && index < known.headings.size() && scanner.accept(known.headings[index]);
    if (!as_expected) read_heading(scanner);
    const std::string_view heading = start.substr(0, start.size() - scanner.rest().size());
    row.fields.push_back({heading, index, scanner.value()});
  }
  return as_expected;
}

/// Numbers the fields of an old row, which may lack some columns. False if a column is unknown.
bool find_columns(const KnownTable& known, RowReader::Row& row) {
  auto next = known.headings.begin();
  for (RowReader::Field& field : row.fields) {
    next = std::ranges::find(next, known.headings.end(), field.heading);
    if (next == known.headings.end()) return false;
    field.column = static_cast<std::size_t>(next++ - known.headings.begin());
  }
  return true;
}

void describe(const RowReader::Row& row, bool has_all_columns, const Encoding& encoding,
              KnownTable& known) {
  change::Table table{.name = known.table().name,
                      .name_bytes = known.table().name_bytes,
                      .has_all_columns = has_all_columns};
  table.columns.reserve(row.fields.size());
  known.headings.clear();
  for (const RowReader::Field& field : row.fields) {
    Scanner scanner{field.heading};
    const auto [name, type] = read_heading(scanner);
    table.columns.push_back({.name = encoding.to_utf8(unquoted(name)),
                             .name_bytes = unquoted(name),
                             .index = known.headings.size(),
                             .type = value::type_by_sql_name(type),
                             .type_in_sql = encoding.to_utf8(type)});
    known.headings.emplace_back(field.heading);
  }
  known.described = change::Described{std::move(table)};
}

}  // namespace

KnownTable& RowReader::find(std::string_view spelling) {
  return tables_.get(spelling, [&] {
    const change::QualifiedName bytes = table_name(spelling);
    return KnownTable{change::Described{
        {.name = to_utf8(bytes, encoding_), .name_bytes = bytes, .has_all_columns = false}}};
  });
}

void RowReader::read(Scanner& scanner, change::Op op, KnownTable& known) {
  for (Row* row : {&old_row_, &new_row_}) {
    row->is_present = false;
    row->fields.clear();
  }
  const bool is_delete = op == change::Op::remove;
  if (is_delete || scanner.accept(" old-key:")) {
    read_fields(scanner, known, old_row_);
    if (!is_delete) scanner.expect(" new-tuple:");
  }
  const bool as_expected = is_delete || read_fields(scanner, known, new_row_);
  if (!scanner.rest().empty()) throw scanner.malformed("nothing more");

  if (new_row_.is_present && (!as_expected || !known.table().has_all_columns ||
                              new_row_.fields.size() != known.headings.size()))
    describe(new_row_, /*has_all_columns=*/true, encoding_, known);
  if (find_columns(known, old_row_)) return;
  if (new_row_.is_present) throw scanner.malformed("the old row's columns in the new one");
  describe(old_row_, /*has_all_columns=*/false, encoding_, known);
  find_columns(known, old_row_);
}

}  // namespace walcat::plugin::test_decoding
