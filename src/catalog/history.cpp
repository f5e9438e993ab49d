#include "walcat/catalog/history.hpp"

#include <nlohmann/json.hpp>

#include "walcat/base/stored_json.hpp"

// Versions, columns and aliases are JSON arrays, to keep the states small. Add new fields at the
// end of an array.
namespace walcat::catalog {
namespace {

using Json = nlohmann::json;

Json stored_name(const QualifiedName& name) { return Json::array({name.schema, name.name}); }

QualifiedName restored_name(const Json& fields) {
  const auto [schema, name] = fields.get<std::pair<std::string, std::string>>();
  return {schema, name};
}

Column restored_column(const Json& fields, History& history) {
  const auto names = fields.at(1).get<std::vector<std::string>>();
  Column column{.number = fields.at(0),
                .type = fields.at(2),
                .type_modifier = fields.at(3),
                .is_dropped = fields.at(4),
                .not_null = fields.at(5),
                .generated = fields.at(7).get<char>(),
                .is_as_created = fields.at(8) == 0,
                .written_by = fields.at(8)};
  for (const std::string& name : names) {
    if (column.name.empty() && !column.is_dropped) {
      column.name = name;
    } else if (!name.empty()) {
      history.column_aliases[column.number].insert(name);
    }
  }
  return column;
}

History restored_history(Oid oid, const Json& object) {
  History history{.gone_at = Lsn{object.at("gone_at").get<std::uint64_t>()}};
  Relation table{.oid = oid,
                 .kind = object.at("partitioned") ? 'p' : 'r',
                 .identity = object.at("identity").get<char>(),
                 .has_column_list = object.at("has_column_list"),
                 .has_children = object.value("had_children", false),
                 .created_by = object.at("created_by")};
  for (const Json& base : object.value("bases", Json::array())) table.bases.push_back(base.at(0));

  std::set<QualifiedName> former_names;
  for (const Json& name : object.value("names", Json::array()))
    former_names.insert(restored_name(name));
  for (const Json& fields : object.at("versions")) {
    table.name = restored_name(fields.at(0));
    table.named_by = fields.at(1);
    table.parent = fields.at(2);
    table.attached_by = fields.at(3);
    table.primary_key = {fields.at(4), fields.at(6), fields.at(5)};
    if (&fields == &object.at("versions").back()) {
      table.schema_named_by = object.at("schema_changed_by");
      for (const Json& column : object.at("columns"))
        table.columns.push_back(restored_column(column, history));
    }
    history.versions.push_back(
        {std::make_shared<Relation>(table), Lsn{fields.at(7).get<std::uint64_t>()}});
    former_names.erase(table.name);
  }
  for (const QualifiedName& name : former_names) history.aliases.insert({name});
  for (const Json& fields : object.value("aliases", Json::array()))
    history.aliases.insert({restored_name(fields.at(0)), fields.at(1), fields.at(2), fields.at(3)});
  history.inputs = object.value("inputs", history.inputs);
  return history;
}

}  // namespace

std::string encode(const History& history) {
  const Relation& latest = history.latest();
  Json object{{"created_by", latest.created_by},
              {"schema_changed_by", latest.schema_named_by},
              {"partitioned", latest.is_partitioned()},
              {"identity", latest.identity},
              {"has_column_list", latest.has_column_list},
              {"gone_at", history.gone_at.value()},
              {"columns", Json::array()}};
  if (!history.inputs.empty()) object["inputs"] = history.inputs;
  if (latest.has_children) object["had_children"] = true;
  for (const Oid base : latest.bases) object["bases"].push_back(Json::array({base}));
  for (const auto& [name, kin, is_guess, ended_by] : history.aliases)
    object["aliases"].push_back(Json::array({stored_name(name), kin, is_guess, ended_by}));
  for (const auto& [table, seen_at] : history.versions) {
    const Key& key = table->primary_key;
    object["versions"].push_back(
        Json::array({stored_name(table->name), table->named_by, table->parent, table->attached_by,
                     key.columns, key.is_deferrable, key.made_by, seen_at.value()}));
  }
  for (const Column& column : latest.columns) {
    Json names = Json::array({column.name});
    for (const std::string& name : history.names_of(column.number)) {
      if (name != column.name) names.push_back(name);
    }
    object["columns"].push_back(
        Json::array({column.number, names, column.type, column.type_modifier, column.is_dropped,
                     column.not_null, false, column.generated, column.altered_by()}));
  }
  return object.dump();
}

std::optional<History> decode_history(Oid table, std::string_view text) {
  try {
    History history = restored_history(table, parse_stored_json(text));
    if (table != 0 && !history.versions.empty()) return history;
  } catch (const Json::exception&) {  // NOLINT(bugprone-empty-catch): the result says so
  }
  return std::nullopt;
}

}  // namespace walcat::catalog
