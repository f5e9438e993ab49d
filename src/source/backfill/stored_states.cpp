#include "walcat/source/backfill/stored_states.hpp"

#include <nlohmann/json.hpp>

#include "walcat/base/stored_json.hpp"

namespace walcat::source::backfill {
namespace {

using catalog::Fingerprint;
using catalog::Sighting;
using nlohmann::json;

constexpr int states_version = 2;

// A key is stored as bytes, because the database's encoding may not be convertible to UTF-8.
json encode_copy(const CopyProgress& copy, const change::MaskKey* mask_key) {
  const auto encode_key = [&](const Key& key) {
    const std::string bytes = mask_key != nullptr && !key.empty() ? mask_key->seal(key) : key;
    return std::vector<std::uint8_t>(bytes.begin(), bytes.end());
  };
  json moved = json::array();
  for (const Key& key : copy.moved) moved.push_back(encode_key(key));
  json fields{{"reason", copy.reason},
              {"relation", copy.cursor.relation},
              {"key", encode_key(copy.cursor.key)},
              {"last_key", encode_key(copy.cursor.last_key)},
              {"is_at_end", copy.cursor.is_at_end},
              {"order", copy.order},
              {"moved", moved},
              {"rows", copy.rows}};
  if (mask_key != nullptr) fields["is_sealed"] = true;
  return fields;
}

void decode_copy(const json& fields, TableState& table, const change::MaskKey* mask_key) {
  bool is_readable = true;
  const auto decode_key = [&](const std::vector<std::uint8_t>& bytes) {
    std::optional<Key> key{std::in_place, bytes.begin(), bytes.end()};
    if (!bytes.empty() && fields.value("is_sealed", false))
      key = mask_key != nullptr ? mask_key->unseal(*key) : std::nullopt;
    is_readable = is_readable && key;
    return key.value_or("");
  };
  CopyProgress copy{.reason = fields.at("reason"),
                    .cursor = {.relation = fields.at("relation"),
                               .key = decode_key(fields.at("key")),
                               .last_key = decode_key(fields.value("last_key", json::array())),
                               .is_at_end = fields.at("is_at_end")},
                    .order = fields.value("order", ""),
                    .rows = fields.at("rows")};
  for (const json& key : fields.at("moved")) copy.moved.insert(decode_key(key));
  if (is_readable) {
    table.copy = std::move(copy);
  } else {
    table.start_over(copy_reason::stale);
  }
}

/// Decodes a version 1 fingerprint. It has objects instead of arrays, and holds the copy's `order`.
Fingerprint decode_thin(const json& fields, TableState& table) {
  Fingerprint thin{.is_thin = true};
  for (const json& column : fields.at("columns")) {
    thin.columns.push_back({column.at("number"), column.at("name"), column.at("type"),
                            column.at("changed_by"), column.at("type_crc"),
                            column.at("last_label")});
  }
  for (const json& member : fields.at("members"))
    thin.members[member.at(0)] = {member.at(1).at("file"), member.at(1).at("attached_by")};
  if (table.copy && table.copy->order.empty()) fields.at("key").get_to(table.copy->order);
  return thin;
}

}  // namespace

std::string encode(const OverallState& overall) {
  json fields{{"version", states_version},    {"last_lsn", overall.last_lsn.value()},
              {"last_seq", overall.last_seq}, {"horizon", overall.horizon},
              {"reloads", overall.reloads},   {"options", overall.options}};
  if (const auto& ledger = overall.ledger)
    fields["ledger"] = {ledger->deleted, ledger->entries, ledger->last_entry, ledger->owed};
  if (overall.earliest_start) fields["earliest_start"] = overall.earliest_start.value();
  return fields.dump();
}

OverallState decode_overall(const std::string& text) {
  const json fields = parse_stored_json(text);
  require_known_format("the backfill's progress", fields.at("version"), states_version);
  OverallState overall{Lsn{fields.at("last_lsn").get<std::uint64_t>()}, fields.at("last_seq"),
                       fields.at("horizon"), fields.at("reloads"), fields.value("options", 0U)};
  if (const auto ledger = fields.find("ledger"); ledger != fields.end())
    overall.ledger = {ledger->at(0), ledger->at(1), ledger->at(2), ledger->at(3)};
  overall.earliest_start = Lsn{fields.value("earliest_start", std::uint64_t{0})};
  return overall;
}

std::string encode(const Name& name) { return json::array({name.schema, name.name}).dump(); }

Name decode_name(const std::string& text) {
  const auto [schema, name] = parse_stored_json(text).get<std::pair<std::string, std::string>>();
  return {schema, name};
}

std::string encode_progress(const TableState& table, const change::MaskKey* mask_key) {
  json fields = json::object();
  if (!table.due.empty()) fields["due"] = table.due;
  if (!table.stale.empty()) fields["stale"] = table.stale;
  if (table.is_unobserved) fields["is_unobserved"] = true;
  if (!table.blank_members.empty()) fields["blank"] = table.blank_members;
  if (const auto& [xids, horizon] = table.open_writers; !table.open_writers.empty())
    fields["open_writers"] = {{"xids", xids}, {"horizon", horizon}};
  if (table.copy) fields["copy"] = encode_copy(*table.copy, mask_key);
  for (const auto& [sighting, moment] : table.sightings) {
    fields["seen"].push_back(json::array({sighting.kind, sighting.oid, sighting.place,
                                          sighting.text, moment.lsn.value(), moment.xid}));
  }
  return fields.empty() ? "" : fields.dump();
}

void decode_progress(const std::string& text, TableState& table, const change::MaskKey* mask_key) {
  const json fields = parse_stored_json(text);
  table.due = fields.value("due", "");
  table.stale = fields.value("stale", "");
  table.is_unobserved = fields.value("is_unobserved", false);
  table.blank_members = fields.value("blank", std::set<catalog::Oid>{});
  if (const auto writers = fields.find("open_writers"); writers != fields.end())
    table.open_writers = {writers->at("xids"), writers->at("horizon")};
  if (fields.contains("copy")) decode_copy(fields.at("copy"), table, mask_key);
  for (const json& seen : fields.value("seen", json::array())) {
    table.sightings[{seen.at(0), seen.at(1), seen.at(2), seen.at(3)}] = {
        Lsn{seen.at(4).get<std::uint64_t>()}, seen.at(5)};
  }
  // Version 1 stored too little of a sighting to judge it, so most kinds make the table stale.
  for (const json& seen : fields.value("sightings", json::array())) {
    const json& thin = seen.at(0);
    table.sightings[thin.at("kind") == Sighting::Kind::table
                        ? Sighting{.oid = thin.at("oid")}
                        : Sighting{.kind = Sighting::Kind::stale,
                                   .text = catalog::reason::unobserved}];
  }
}

std::string encode(const Fingerprint& fingerprint) {
  json fields{{"oid", fingerprint.oid},
              {"named_by", fingerprint.named_by},
              {"columns", json::array()},
              {"last_column", fingerprint.last_column},
              {"key_columns", fingerprint.key_columns},
              {"memberships", fingerprint.memberships},
              {"has_row_filter", fingerprint.has_row_filter}};
  for (const auto& [number, name, type, changed_by, type_crc, last_label, mask] :
       fingerprint.columns) {
    json& column = fields["columns"].emplace_back(
        json::array({number, name, type, changed_by, type_crc, last_label}));
    if (mask != 0) column.push_back(mask);
  }
  for (const auto& [oid, member] : fingerprint.members)
    fields["members"].push_back(json::array({oid, member.file, member.attached_by, member.toast}));
  return fields.dump();
}

Fingerprint decode_fingerprint(const std::string& text, TableState& table) {
  const json fields = parse_stored_json(text);
  Fingerprint fingerprint;
  if (fields.contains("named_by")) {
    fingerprint.named_by = fields.at("named_by");
    for (const json& column : fields.at("columns")) {
      fingerprint.columns.push_back(
          {column.at(0), column.at(1), column.at(2), column.at(3), column.at(4), column.at(5)});
      if (column.size() > 6) column.at(6).get_to(fingerprint.columns.back().mask);
    }
    for (const json& member : fields.at("members"))
      fingerprint.members[member.at(0)] = {member.at(1), member.at(2), member.at(3)};
  } else {
    fingerprint = decode_thin(fields, table);
  }
  fields.at("oid").get_to(fingerprint.oid);
  fields.at("last_column").get_to(fingerprint.last_column);
  fields.at("key_columns").get_to(fingerprint.key_columns);
  fields.at("memberships").get_to(fingerprint.memberships);
  fields.at("has_row_filter").get_to(fingerprint.has_row_filter);
  fingerprint.members.try_emplace(fingerprint.oid);
  return fingerprint;
}

}  // namespace walcat::source::backfill
