#include "walcat/target/record.hpp"

#include <array>

#include <nlohmann/json.hpp>

#include "walcat/base/stored_json.hpp"

namespace walcat::target {
namespace {

using nlohmann::json;

json encode_definition(const Definition& table) {
  json columns = json::array();
  for (const Column& column : table.columns) {
    const auto& [not_null, identity, expression, primary_rank] = column.properties;
    columns.push_back(
        json::array({column.number, column.name, column.type, column.base_type, column.type_oid,
                     column.written_by, column.is_sent, column.is_generated, column.in_key,
                     column.mask, not_null, identity, expression, primary_rank}));
  }
  json ancestors = json::array();
  for (const auto& [oid, name, attached_by] : table.ancestors)
    ancestors.push_back(json::array({oid, name.schema, name.name, attached_by}));
  return {{"oid", table.oid},
          {"name", json::array({table.name.schema, table.name.name})},
          {"columns", columns},
          {"last_column", table.last_column},
          {"storage", {table.storage.owner, table.storage.file, table.storage.toast}},
          {"is_partitioned", table.is_partitioned},
          {"has_masked_bounds", table.has_masked_bounds},
          {"shares_columns", table.shares_columns},
          {"attached_by", table.attached_by},
          {"ancestors", ancestors},
          {"has_deferrable_key", table.has_deferrable_key},
          {"has_full_identity", table.has_full_identity},
          {"stamp", table.stamp}};
}

void read_all(const json& values, auto&... members) {
  std::size_t next = 0;
  (values.at(next++).get_to(members), ...);
}

// Assigns one by one, because g++ 12 destroys a nested aggregate twice if an initializer throws.
std::shared_ptr<const Definition> decode_definition(const json& fields) {
  auto table = std::make_shared<Definition>();
  fields.at("oid").get_to(table->oid);
  fields.at("name").at(0).get_to(table->name.schema);
  fields.at("name").at(1).get_to(table->name.name);
  for (const json& values : fields.at("columns")) {
    Column& column = table->columns.emplace_back();
    auto& [not_null, identity, expression, primary_rank] = column.properties;
    read_all(values, column.number, column.name, column.type, column.base_type, column.type_oid,
             column.written_by, column.is_sent, column.is_generated, column.in_key, column.mask,
             not_null, identity, expression, primary_rank);
  }
  fields.at("last_column").get_to(table->last_column);
  const json& storage = fields.at("storage");
  table->storage = {storage.at(0), storage.at(1), storage.at(2)};
  fields.at("is_partitioned").get_to(table->is_partitioned);
  fields.at("has_masked_bounds").get_to(table->has_masked_bounds);
  fields.at("shares_columns").get_to(table->shares_columns);
  fields.at("attached_by").get_to(table->attached_by);
  for (const json& values : fields.at("ancestors")) {
    auto& [oid, name, attached_by] = table->ancestors.emplace_back();
    read_all(values, oid, name.schema, name.name, attached_by);
  }
  fields.at("has_deferrable_key").get_to(table->has_deferrable_key);
  fields.at("has_full_identity").get_to(table->has_full_identity);
  fields.at("stamp").get_to(table->stamp);
  return table;
}

}  // namespace

std::string_view name_of(TableRecord::State state) {
  return std::array{"copying", "copied", "stale", "kept"}.at(static_cast<std::size_t>(state));
}

std::string encode(const TableRecord& record) {
  json fields{{"state", name_of(record.state)},
              {"reason", record.reason},
              {"table", encode_definition(*record.table)},
              {"is_undisturbed", record.is_undisturbed},
              {"identity", record.identity},
              {"kept_at", record.kept_at},
              {"lacks_parent", record.lacks_parent},
              {"owed", record.owed}};
  if (record.side) fields["side"] = encode_definition(*record.side);
  if (record.partitions) {
    json& listed = fields["partitions"] = json::array();
    for (const auto& [oid, partition] : *record.partitions)
      listed.push_back(json::array({oid, partition.parent, partition.column, partition.bounds}));
  }
  return in_ascii(fields);
}

TableRecord decode_record(std::string_view text) {
  using enum TableRecord::State;
  const json fields = parse_stored_json(text);
  TableRecord record{.state = stale};
  for (const auto state : {copying, copied, kept}) {
    if (fields.at("state") == name_of(state)) record.state = state;
  }
  fields.at("reason").get_to(record.reason);
  record.table = decode_definition(fields.at("table"));
  fields.at("is_undisturbed").get_to(record.is_undisturbed);
  fields.at("identity").get_to(record.identity);
  fields.at("kept_at").get_to(record.kept_at);
  fields.at("lacks_parent").get_to(record.lacks_parent);
  fields.at("owed").get_to(record.owed);
  if (fields.contains("side")) record.side = decode_definition(fields.at("side"));
  if (!fields.contains("partitions")) return record;
  auto partitions = std::make_shared<Partitions>();
  for (const json& partition : fields.at("partitions"))
    (*partitions)[partition.at(0)] = {partition.at(1), partition.at(2), partition.at(3)};
  record.partitions = std::move(partitions);
  return record;
}

std::shared_ptr<const Definition> shared(Definition table) {
  return std::make_shared<Definition>(std::move(table));
}

std::shared_ptr<const Definition> identified(Definition table, Oid oid, const Name& name) {
  table.oid = oid;
  table.name = name;
  return shared(std::move(table));
}

const TableRecord* TableRecords::find(const Name& name) const {
  const auto found = records_.find(name);
  return found != records_.end() ? &found->second : nullptr;
}

const TableRecord* TableRecords::find(Oid table) const {
  const auto found = names_.find(table);
  return found != names_.end() ? find(found->second) : nullptr;
}

void TableRecords::set(const Name& name, std::optional<TableRecord> record) {
  const TableRecord* const old = find(name);
  changed_.try_emplace(name, old != nullptr ? std::optional{*old} : std::nullopt);
  if (old != nullptr && find(old->table->oid) == old) names_.erase(old->table->oid);
  if (!record) {
    records_.erase(name);
    return;
  }
  names_[record->table->oid] = name;
  records_[name] = *std::move(record);
}

void TableRecords::undo() {
  for (auto& [name, record] : std::exchange(changed_, {})) set(name, std::move(record));
  settle();
}

}  // namespace walcat::target
