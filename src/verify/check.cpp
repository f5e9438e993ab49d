#include "walcat/verify/check.hpp"

#include <algorithm>
#include <array>

#include "walcat/base/server_version.hpp"
#include "walcat/base/text.hpp"
#include "walcat/target/alteration.hpp"

namespace walcat::verify {
namespace {

using source::snapshot::Part;
using TargetColumns = std::vector<target::Reader::Column>;

/// Server versions differ in which names they quote.
bool is_same_type(std::string a, std::string b) {
  std::erase(a, '"');
  std::erase(b, '"');
  return a == b;
}

class Planner {
 public:
  Planner(const Feed& feed, const FeedTables& tables, const pg::Connection& source)
      : feed_(feed),
        tables_(tables),
        encoding_(feed.target.takes_bytes() ? source.server_encoding() : Encoding{}),
        source_version_(source.server_version()),
        target_version_(feed.target.server_version()) {}

  void plan(Check& check, const target::Definition& had,
            const std::optional<TargetColumns>& in_target) const {
    const target::Definition now = target::define(*check.part.table, /*is_current=*/true,
                                                  feed_.scope.filter, tables_.catalog());
    check.has_key = now.has_key();
    check.result.key = now.key();
    check.result.is_absent = !in_target;
    check.reads_target = in_target.has_value();
    check.has_pending_ddl =
        tables_.may_be_stale(check.part) || !plan_alteration(had, now).stale.empty();

    auto table = std::make_shared<change::Table>(*check.part.table);
    for (const target::Column& column : now.columns) {
      const target::Column* const known = had.column(column.number);
      if (!column.is_sent && (known == nullptr || !has_clear_inputs(*table, column))) continue;
      Check::Field field{.number = column.number,
                         .name = column.name,
                         .type = column.type_oid,
                         .mask = column.mask,
                         .in_key = column.in_key,
                         .is_computed = !column.is_sent};
      if (column.missing_value) field.older_value = encoding_.from_utf8(*column.missing_value);
      if (known != nullptr && in_target &&
          !find_in_target(column, *known, *in_target, field, check))
        continue;
      field.place = place_of(column, *table, check.part);
      check.fields.push_back(std::move(field));
    }
    check.respells = std::ranges::any_of(check.fields, &Check::Field::is_respelled);
    check.part.table = std::move(table);
  }

 private:
  /// Otherwise the target cannot compute the source's value.
  static bool has_clear_inputs(const change::Table& table, const target::Column& generated) {
    return std::ranges::all_of(table.relation->column(generated.number)->inputs, [&](auto number) {
      const auto input = std::ranges::find(table.columns, number, &change::Column::number);
      return input != table.columns.end() && !input->hidden && !input->mask;
    });
  }

  /// Returns whether the column's values are to be compared.
  bool find_in_target(const target::Column& column, const target::Column& known,
                      const TargetColumns& in_target, Check::Field& field, Check& check) const {
    const auto found = std::ranges::find(in_target, known.name, &target::Reader::Column::name);
    if (found == in_target.end()) {
      check.result.wrong_columns.push_back({column.name, column.type});
      if (column.in_key) check.reads_target = false;
      return column.in_key;
    }
    field.target_name = known.name;
    if (!is_same_type(found->type, known.type) && !is_same_type(found->type, column.type)) {
      check.result.wrong_columns.push_back({column.name, column.type, found->type});
      return column.in_key;
    }
    if (known.type == column.type &&
        !(target_version_ && prints_alike(column.type_oid, *target_version_)))
      field.respelled_as = found->base_type;
    return true;
  }

  /// Adds a computed column to what is read from the source.
  static std::size_t place_of(const target::Column& column, change::Table& table, Part& part) {
    const auto sent = std::ranges::find(table.columns, column.number, &change::Column::number);
    if (column.is_sent) return sent->index;
    table.columns.push_back({.index = table.columns.size()});
    part.values.push_back(enquote(table.relation->column(column.number)->name_bytes, '"'));
    return table.columns.back().index;
  }

  /// Whether both servers are known to print each value of the type in the same way.
  bool prints_alike(catalog::Oid oid, int target_version) const {
    constexpr auto steady = std::to_array<std::string_view>(
        {"bit",    "bool",    "bpchar", "bytea",    "cidr", "date",      "inet",
         "int2",   "int4",    "int8",   "interval", "json", "macaddr",   "money",
         "name",   "numeric", "oid",    "text",     "time", "timestamp", "timestamptz",
         "timetz", "uuid",    "varbit", "varchar"});
    const bool has_same_encoding = feed_.target.takes_bytes();
    if (has_same_encoding && source_version_ / 10000 == target_version / 10000) return true;
    const catalog::DataType* type = tables_.catalog().type(oid);
    while (type->base || type->element != 0)
      type = tables_.catalog().type(type->base ? type->base->first : type->element);
    if (type->oid >= value::first_own_oid) return type->is_enum();
    // The order of an object's keys depends on their bytes.
    if (type->name.name == "jsonb") return has_same_encoding;
    if (type->name.name.starts_with("float"))
      return (source_version_ < since::shortest_floats) ==
             (target_version < since::shortest_floats);
    return std::ranges::count(steady, type->name.name) > 0;
  }

  const Feed& feed_;
  const FeedTables& tables_;
  Encoding encoding_;
  int source_version_;
  std::optional<int> target_version_;
};

}  // namespace

std::vector<Check> plan_checks(const Feed& feed, const FeedTables& tables, pg::Connection& source,
                               std::vector<Part> parts) {
  std::vector<Check> checks;
  std::vector<const target::Definition*> copied;
  for (Part& part : source::snapshot::plan(source, std::move(parts))) {
    Result result{.table = part.table->name, .obstacle = tables.lack_of(part)};
    if (result.obstacle.empty()) copied.push_back(tables.record_of(part)->table.get());
    checks.push_back({.part = std::move(part), .result = std::move(result)});
  }
  const Planner planner{feed, tables, source};
  const auto described = feed.target.describe(copied);
  for (auto columns = described.begin(); Check& check : checks) {
    if (!check.result.obstacle.empty()) continue;
    const target::Definition& had = *tables.record_of(check.part)->table;
    check.target_name = had.name;
    planner.plan(check, had, *columns++);
  }
  return checks;
}

}  // namespace walcat::verify
