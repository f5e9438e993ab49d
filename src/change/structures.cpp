#include "walcat/change/structures.hpp"

#include <memory>

namespace walcat::change {
namespace {

using catalog::DataType;
using value::Structure;

class StructureBuilder {
 public:
  StructureBuilder(const catalog::Catalog& catalog, bool is_today)
      : catalog_(catalog), is_today_(is_today) {}

  /// Null stands for a type that is gone.
  // NOLINTNEXTLINE(misc-no-recursion): a type cannot contain itself
  Structure of(const DataType* type) {
    using enum Structure::Kind;
    if (type == nullptr) {
      is_gone = true;
      return {};
    }
    if (type->oid < value::first_own_oid) return {.type = value::type_by_oid(type->oid)};
    if (type->base) return of(catalog_.type(type->base->first));
    if (type->element != 0) {
      const DataType* element = catalog_.type(type->element);
      Structure list{.kind = array, .delimiter = element != nullptr ? element->delimiter : ','};
      list.parts.push_back(of(element));
      return list;
    }
    if (!type->is_composite()) {
      has_own_cast = has_own_cast || type->json_cast == DataType::JsonCast::other;
      return {.kind = type->json_cast == DataType::JsonCast::hstore ? hstore : built_in};
    }
    has_fields = true;
    Structure row{.kind = composite};
    // The number of fields in a value shows whether the value predates a dropped or an added field,
    // but not if both may have happened.
    bool has_later_drop = false;
    bool has_later_field = false;
    for (const catalog::Column& field : type->fields) {
      if (!is_today_ && !catalog_.is_past(field.altered_by()))
        (field.is_dropped ? has_later_drop : has_later_field) = true;
      if (!field.is_dropped)
        row.parts.emplace_back(of(catalog_.type(field.type))).field_name = field.name;
    }
    is_newer = is_newer || has_later_field;
    has_lost_field = has_lost_field || (has_later_drop && has_later_field);
    return row;
  }

  bool is_gone = false;
  bool has_own_cast = false;
  bool has_fields = false;
  bool is_newer = false;
  bool has_lost_field = false;

 private:
  const catalog::Catalog& catalog_;
  bool is_today_;
};

}  // namespace

bool add_structures(Table& table, bool is_today, const Context& context) {
  bool has_fields = false;
  for (Column& column : table.columns) {
    if (column.hidden || !column.has_own_type()) continue;
    StructureBuilder builder{context.catalog(), is_today};
    column.structure = std::make_shared<Structure>(builder.of(context.type_of(column)));
    const auto doubt = [&](const char* what, const char* assumption) {
      context.warnings.doubt("the type of " + column_subject(table, column) + what, assumption);
    };
    const char* const as_strings = "its values are written as strings";
    if (builder.is_gone || builder.has_lost_field) column.structure.reset();
    if (builder.is_gone) {
      if (column.base_type.schema != "pg_catalog")
        doubt(" has been dropped or renamed", as_strings);
    } else if (builder.has_lost_field) {
      doubt(" may have lost a field since the change", as_strings);
    } else if (builder.has_own_cast) {
      doubt(" has a cast to json, which only the server can run", as_strings);
    } else if (builder.is_newer) {
      doubt(" may have been altered since the change", "its fields get their present names");
    }
    has_fields = has_fields || builder.has_fields;
  }
  return has_fields;
}

}  // namespace walcat::change
