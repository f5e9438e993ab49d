#include <algorithm>
#include <array>

#include "walcat/base/server_version.hpp"
#include "walcat/base/text.hpp"
#include "walcat/pg/catalog/catalog_sql.hpp"
#include "walcat/value/literal.hpp"

namespace walcat::pg::catalog_sql {
namespace {

using catalog::ColumnNumber;
using catalog::Oid;
using catalog::Xid;

/// One element of an array of rows.
class RowFields {
 public:
  explicit RowFields(std::string_view row) : fields_(value::split_row(row)) {}

  std::string text(std::size_t index) const { return fields_.at(index).value_or(""); }
  bool flag(std::size_t index) const { return text(index) == "t"; }
  template <typename Number>
  Number number(std::size_t index) const {
    return parse_number<Number>(text(index)).value_or(0);
  }

 private:
  std::vector<value::Field> fields_;
};

std::vector<catalog::Column> columns_in(std::string_view array, const Encoding& encoding) {
  const std::vector<std::string> elements = value::split_array(array);
  std::vector<catalog::Column> columns;
  columns.reserve(elements.size());
  for (const std::string& element : elements) {
    const RowFields row{element};
    const std::string name = row.flag(4) ? "" : row.text(1);
    columns.push_back({.number = row.number<ColumnNumber>(0),
                       .name = encoding.to_utf8(name),
                       .name_bytes = name,
                       .type = row.number<Oid>(2),
                       .type_modifier = row.number<std::int32_t>(3),
                       .is_dropped = row.flag(4),
                       .not_null = row.flag(5),
                       .has_missing_value = row.flag(6),
                       .identity = row.text(7)[0],
                       .generated = row.text(8)[0],
                       .is_as_created = row.flag(9),
                       .written_by = row.number<Xid>(10),
                       .expression = encoding.to_utf8(row.text(11)),
                       .missing_value = encoding.to_utf8(row.text(12)),
                       .inputs = value::split_numbers<ColumnNumber>(row.text(13))});
  }
  return columns;
}

void add_key(const RowFields& index, catalog::Relation& table) {
  const Xid writer = index.number<Xid>(7);
  // Under REPLICA IDENTITY FULL, even the creating transaction can have changed rows without a key.
  const bool is_first = writer == table.created_by && (table.identity != 'f' || index.flag(8));
  catalog::Key key{.columns = value::split_numbers<ColumnNumber>(index.text(0)),
                   .made_by = is_first ? 0 : writer,
                   .is_deferrable = index.flag(4),
                   .is_partial = index.flag(5)};
  const bool is_primary = index.flag(2);
  // Debezium counts the columns of an INCLUDE clause too.
  if (index.flag(6) && table.unique_key.columns.empty()) table.unique_key = key;
  key.columns.resize(index.number<std::size_t>(1));
  if (is_primary) table.primary_key = key;
  if (!key.is_partial &&
      (table.identity == 'i' ? index.flag(3) : table.identity == 'd' && is_primary))
    table.identity_key = key;
}

}  // namespace

catalog::Relation table_at(const Result& rows, int row, const Encoding& encoding) {
  const Xid created_by = rows.xid("created_by", row);
  const Xid named_by = rows.xid("named_by", row);
  const catalog::QualifiedName name{rows.value("nspname", row), rows.value("relname", row)};
  catalog::Relation table{
      .oid = rows.oid("oid", row),
      .schema = rows.oid("relnamespace", row),
      .name = {encoding.to_utf8(name.schema), encoding.to_utf8(name.name)},
      .name_bytes = name,
      .in_sql = rows.value("in_sql", row),
      .kind = rows.value("relkind", row)[0],
      .identity = rows.value("relreplident", row)[0],
      .is_unlogged = rows.is_true("is_unlogged", row),
      .has_column_list = rows.is_true("has_column_list", row),
      .has_children = rows.is_true("has_children", row),
      .created_by = created_by,
      .written_by = rows.xid("written_by", row),
      .named_by = named_by != created_by ? named_by : 0,
      .schema_named_by = rows.xid("schema_named_by", row),
      .moved_by = rows.xid("moved_by", row),
      .file = rows.oid("relfilenode", row),
      .toast = rows.oid("reltoastrelid", row),
      .parent = rows.oid("inhparent", row),
      .attached_by = rows.xid("attached_by", row),
      .is_born_partition = rows.is_true("is_born_partition", row),
      .is_detaching = rows.is_true("is_detaching", row),
      .bases = value::split_numbers<Oid>(rows.value("bases", row)),
      .partition_columns = value::split_numbers<ColumnNumber>(rows.value("partition_columns", row)),
      .partition_inputs = value::split_numbers<ColumnNumber>(rows.value("partition_inputs", row)),
      .columns = columns_in(rows.value("columns", row), encoding)};
  // Server 10 gives a partitioned table a file number.
  if (table.is_partitioned()) table.file = 0;
  for (const std::string& index : value::split_array(rows.value("unique_indexes", row))) {
    add_key(RowFields{index}, table);
    ++table.unique_indexes;
  }
  if (!table.primary_key.columns.empty()) table.unique_key = {};
  return table;
}

catalog::DataType type_at(const Result& rows, int row, const Encoding& encoding) {
  using enum catalog::DataType::JsonCast;
  const auto text = [&](const char* column) { return encoding.to_utf8(rows.value(column, row)); };
  catalog::DataType type{.oid = rows.oid("oid", row),
                         .name = {text("nspname"), text("typname")},
                         .with_modifier = text("with_modifier"),
                         .without_modifier = text("without_modifier"),
                         .kind = text("typtype")[0],
                         .delimiter = text("typdelim")[0],
                         .not_null = rows.is_true("typnotnull", row),
                         .element = rows.oid("element", row),
                         .subtype = rows.oid("subtype", row),
                         .relation = rows.oid("typrelid", row),
                         .fields = columns_in(rows.value("fields", row), encoding),
                         .money_digits = rows.number<std::size_t>("money_digits", row).value_or(0),
                         .folds_all_letters = rows.is_true("folds_all_letters", row)};
  if (const Oid base = rows.oid("typbasetype", row))
    type.base = {base, rows.number<std::int32_t>("typtypmod", row).value_or(-1)};
  if (const std::string cast = text("json_cast"); !cast.empty())
    type.json_cast = cast == "hstore_to_json" ? hstore : other;
  for (const std::string& element : value::split_array(rows.value("labels", row))) {
    const RowFields label{element};
    type.labels.push_back({label.number<Oid>(0), encoding.to_utf8(label.text(1)),
                           label.number<Xid>(2), label.number<std::size_t>(3)});
  }
  return type;
}

void read_publications(std::span<const Result, 3> results, const std::vector<std::string>& names,
                       const Connection& connection, catalog::Update& update) {
  const Encoding encoding = connection.server_encoding();
  catalog::Publications& publications = update.publications.emplace();
  const Result& all = results[0];
  for (int row = 0; row < all.rows(); ++row) {
    const std::string name = encoding.to_utf8(all.value("pubname", row));
    const auto is_on = [&](const char* option) { return all.is_true(option, row); };
    if (std::ranges::count(names, name) == 0) continue;
    publications.push_back(
        {.oid = all.oid("oid", row),
         .name = name,
         .written_by = all.xid("xmin", row),
         .all_tables = is_on("puballtables"),
         .may_except =
             is_on("puballtables") && connection.server_version() >= since::publication_exceptions,
         .via_root = is_on("pubviaroot"),
         .updates_or_deletes = is_on("pubupdate") || is_on("pubdelete"),
         .sends_all_operations =
             std::ranges::all_of(std::array{"pubinsert", "pubupdate", "pubdelete"}, is_on) &&
             (is_on("pubtruncate") || connection.server_version() < since::streamed_truncates),
         .stored_generated = all.value("pubgencols", row) == "s"});
  }
  for (const Result& rows : results.subspan(1)) {
    for (int row = 0; row < rows.rows(); ++row) {
      update.entries.push_back(rows.oid("oid", row));
      const auto of =
          std::ranges::find(publications, rows.oid("publication", row), &catalog::Publication::oid);
      if (of == publications.end()) continue;
      if (rows.is_true("prexcept", row)) {
        of->excepted.insert(rows.oid("named", row));
        continue;
      }
      (&rows == &results[1] ? of->tables : of->schemas)[rows.oid("named", row)] = {
          rows.oid("oid", row), rows.xid("xmin", row),
          value::split_numbers<ColumnNumber>(rows.value("column_list", row)),
          value::split_numbers<ColumnNumber>(rows.value("row_filter_columns", row)),
          rows.is_true("has_row_filter", row)};
    }
  }
  std::ranges::sort(update.entries);
}

}  // namespace walcat::pg::catalog_sql
