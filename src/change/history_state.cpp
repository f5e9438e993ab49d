#include "walcat/change/history_state.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <string_view>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "walcat/base/error.hpp"
#include "walcat/base/stored_json.hpp"

namespace walcat::change {
namespace {

using Json = nlohmann::json;

constexpr std::string_view table_state_prefix = "table:";

/// Versions and columns are JSON arrays, to keep the states small. New members go at their ends.
class HistoryCodec {
 public:
  static Json write(const TableHistory& table) {
    Json object{{"created_by", table.created_by},
                {"schema_changed_by", table.schema_changed_by},
                {"present_until", table.present_until},
                {"partitioned", table.partitioned},
                {"identity", table.identity},
                {"has_column_list", table.has_column_list},
                {"gone_at", table.gone_at.value()},
                {"columns_seen_at", table.columns_seen_at.value()},
                {"columns", Json::array()}};
    for (const QualifiedName& name : table.names) object["names"].push_back(write(name));
    if (table.had_children) object["had_children"] = true;
    for (const auto& [base, until] : table.bases)
      object["bases"].push_back(Json::array({base, until.value()}));
    for (const auto& [definition, seen_at, made_by, absent_until] : table.versions) {
      object["versions"].push_back(
          Json::array({write(definition.name), definition.named_by, definition.parent,
                       definition.placed_by, definition.primary_key, definition.key_is_deferrable,
                       definition.keyed_by, seen_at.value(), made_by, absent_until}));
    }
    for (const CatalogColumn& column : table.columns) {
      Json names = Json::array({column.name});
      if (const auto former = table.former_column_names.find(column.number);
          former != table.former_column_names.end()) {
        for (const std::string& name : former->second) names.push_back(name);
      }
      // Not the default, which may hold a secret.
      object["columns"].push_back(
          Json::array({column.number, names, column.type_oid, column.type_modifier, column.dropped,
                       column.not_null, column.in_identity, column.generated, column.changed_by}));
    }
    return object;
  }

  static TableHistory read(const Json& object) {
    TableHistory table;
    object.at("created_by").get_to(table.created_by);
    object.at("schema_changed_by").get_to(table.schema_changed_by);
    object.at("present_until").get_to(table.present_until);
    object.at("partitioned").get_to(table.partitioned);
    table.had_children = object.value("had_children", false);
    object.at("identity").get_to(table.identity);
    object.at("has_column_list").get_to(table.has_column_list);
    table.gone_at = Lsn{object.at("gone_at").get<std::uint64_t>()};
    table.columns_seen_at = Lsn{object.at("columns_seen_at").get<std::uint64_t>()};
    for (const Json& name : object.at("names")) table.names.insert(read_name(name));
    for (const Json& base : object.value("bases", Json::array()))
      table.bases[base.at(0).get<Oid>()] = Lsn{base.at(1).get<std::uint64_t>()};
    for (const Json& version : object.at("versions"))
      table.versions.push_back(read_version(version));
    for (const Json& column : object.at("columns")) read_column(column, table);
    return table;
  }

 private:
  static Json write(const QualifiedName& name) { return Json::array({name.schema, name.name}); }

  static std::string read_text(const Json& text) { return text.get<std::string>(); }

  static QualifiedName read_name(const Json& fields) {
    QualifiedName name;
    name.schema = read_text(fields.at(0));
    name.name = read_text(fields.at(1));
    return name;
  }

  static TableHistory::Version read_version(const Json& fields) {
    TableHistory::Version version;
    Definition& definition = version.definition;
    definition.name = read_name(fields.at(0));
    fields.at(1).get_to(definition.named_by);
    fields.at(2).get_to(definition.parent);
    fields.at(3).get_to(definition.placed_by);
    fields.at(4).get_to(definition.primary_key);
    fields.at(5).get_to(definition.key_is_deferrable);
    fields.at(6).get_to(definition.keyed_by);
    version.seen_at = Lsn{fields.at(7).get<std::uint64_t>()};
    fields.at(8).get_to(version.made_by);
    fields.at(9).get_to(version.absent_until);
    return version;
  }

  static void read_column(const Json& fields, TableHistory& table) {
    CatalogColumn& column = table.columns.emplace_back();
    fields.at(0).get_to(column.number);
    const Json& names = fields.at(1);
    column.name = read_text(names.at(0));
    for (std::size_t index = 1; index < names.size(); ++index)
      table.former_column_names[column.number].insert(read_text(names.at(index)));
    fields.at(2).get_to(column.type_oid);
    fields.at(3).get_to(column.type_modifier);
    fields.at(4).get_to(column.dropped);
    fields.at(5).get_to(column.not_null);
    fields.at(6).get_to(column.in_identity);
    fields.at(7).get_to(column.generated);
    fields.at(8).get_to(column.changed_by);
  }
};

std::optional<TableHistory> decode_history(const std::string& name, const std::string& state) {
  try {
    TableHistory table = HistoryCodec::read(parse_stored_json(state));
    table.oid = parse_number<Oid>(name.substr(table_state_prefix.size())).value_or(0);
    if (table.oid == 0 || table.versions.empty()) return std::nullopt;
    return table;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

}  // namespace

void store_histories(const Context& context,
                     const std::function<bool(const TableHistory&)>& is_worth_keeping) {
  SchemaCache& schema = context.schema;
  std::set<Oid> changed = schema.take_changed();
  if (!context.states.outlasts_run()) return;
  // A parent's new name can make its partitions matter.
  const bool parent_changed = std::ranges::any_of(changed, [&](Oid oid) {
    const TableHistory* table = schema.find(oid);
    return table != nullptr && table->partitioned &&
           (table->names.size() > 1 || table->latest().parent != 0);
  });
  if (parent_changed) {
    for (const auto& [oid, table] : schema.tables()) changed.insert(oid);
  }
  for (const Oid oid : changed) {
    const TableHistory* table = schema.find(oid);
    const bool is_kept = table != nullptr && is_worth_keeping(*table);
    context.states.set_state(fmt::format("{}{}", table_state_prefix, oid),
                             is_kept ? encode(*table) : "");
  }
}

std::string encode(const TableHistory& table) { return HistoryCodec::write(table).dump(); }

std::vector<TableHistory> decode_histories(const SourceStates& states) {
  std::vector<TableHistory> tables;
  for (const auto& [name, state] : states) {
    if (!name.starts_with(table_state_prefix)) continue;
    auto table = decode_history(name, state);
    if (!table)
      throw Error{ErrorKind::refused,
                  fmt::format("the stored state \"{}\" is damaged", printable(name))};
    tables.push_back(*std::move(table));
  }
  return tables;
}

void remove_histories(StateStore& store) {
  for (const auto& [name, state] : SourceStates{store.states()}) {
    if (name.starts_with(table_state_prefix)) store.set_state(name, "");
  }
}

}  // namespace walcat::change
