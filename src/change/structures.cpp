#include "walcat/change/structures.hpp"

#include <algorithm>
#include <memory>
#include <string>

namespace walcat::change {
namespace {

using value::Structure;

class StructureBuilder {
 public:
  StructureBuilder(const SchemaCache& schema, const Moment& moment)
      : schema_(schema), moment_(moment.by_itself()) {}

  /// Null stands for a type that is gone.
  // NOLINTNEXTLINE(misc-no-recursion): a type cannot contain itself
  Structure of(const CatalogType* type) {
    using enum Structure::Kind;
    if (type == nullptr) {
      is_gone = true;
      return {};
    }
    if (type->own.oid < value::first_own_oid) return {.type = value::type_by_oid(type->own.oid)};
    if (type->base) return of(schema_.type(type->base->oid));
    if (type->element != 0) {
      const CatalogType* element = schema_.type(type->element);
      Structure list{.kind = array, .delimiter = element != nullptr ? element->delimiter : ','};
      list.parts.push_back(of(element));
      return list;
    }
    if (!type->is_composite) {
      has_own_cast = has_own_cast || type->json_cast == CatalogType::JsonCast::other;
      return {.kind = type->json_cast == CatalogType::JsonCast::hstore ? hstore : built_in};
    }
    has_fields = true;
    Structure row{.kind = composite};
    for (const CatalogColumn& field : type->fields) {
      const bool is_later =
          moment_.xid != 0 && moment_.may_precede(field.changed_by, schema_.position());
      is_newer = is_newer || is_later;
      has_lost_field = has_lost_field || (is_later && field.dropped);
      if (!field.dropped)
        row.parts.emplace_back(of(schema_.type(field.type_oid))).field_name = field.name;
    }
    return row;
  }

  bool is_gone = false;
  bool has_own_cast = false;
  bool has_fields = false;
  bool is_newer = false;
  bool has_lost_field = false;

 private:
  const SchemaCache& schema_;
  Moment moment_;
};

}  // namespace

void add_structures(Table& table, const Moment& moment, const Context& context,
                    Annotation& annotation) {
  for (Column& column : table.columns) {
    if (column.hidden || !column.has_own_type()) continue;
    StructureBuilder builder{context.schema, moment};
    column.structure = std::make_shared<Structure>(builder.of(context.schema.type_of(column)));
    const std::string subject = "the type of " + column_subject(table, column);
    if (builder.is_gone) {
      column.structure.reset();
      if (column.base_type.schema != "pg_catalog")
        context.warnings.doubt(subject + " has been dropped or renamed",
                               "its values are written as strings");
    } else if (builder.has_lost_field) {
      column.structure.reset();
      context.warnings.doubt(subject + " may have lost a field since the change",
                             "its values are written as strings");
    } else if (builder.has_own_cast) {
      context.warnings.doubt(subject + " has a cast to json, which only the server can run",
                             "its values are written as strings");
    } else if (builder.is_newer) {
      context.warnings.doubt(subject + " may have been altered since the change",
                             "its fields get their present names");
    }
    annotation.basis.has_pending_ddl = annotation.basis.has_pending_ddl || builder.is_newer;
    // The server does not describe a table again when a type is altered.
    if (!builder.has_fields) continue;
    using enum Annotation::Recency;
    annotation.basis.has_composites = true;
    annotation.basis.recency =
        std::max(annotation.basis.recency, context.warnings.is_strict() ? covering : frequent);
  }
}

}  // namespace walcat::change
