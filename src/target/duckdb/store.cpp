#include "walcat/target/duckdb/store.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "walcat/base/log.hpp"
#include "walcat/base/stored_json.hpp"
#include "walcat/target/writer.hpp"

namespace walcat::target::duckdb {

namespace {

using nlohmann::json;

constexpr int bookmark_version = 1;

constexpr const char* installed_condition =
    "EXISTS (FROM duckdb_tables() WHERE (database_name, schema_name, table_name) = ('{}', "
    "'walcat', 'feeds'))";

// One statement, so that it has one snapshot.
constexpr const char* contents_query = R"(
SELECT json_array('feed', version, commits, point) FROM {0}.walcat.feeds WHERE slot = {1} UNION ALL
SELECT json_array('state', name, state) FROM {0}.walcat.states WHERE slot = {1} UNION ALL
SELECT json_array('table', schema_name, table_name, slot, if(slot = {1}, record, NULL)) FROM {0}.walcat.tables)";

// Another feed that has taken a table over has removed this feed's record of it.
constexpr const char* position_condition = R"(
(SELECT (coalesce(sum(commits), 0), coalesce(max(point), '')) FROM {0}.walcat.feeds WHERE slot = {1}) = ({2}, {3})
AND (SELECT count(*) FROM {0}.walcat.tables WHERE slot = {1}) = {4})";

}  // namespace

Database::Contents Store::read() {
  // The bookmark comes first, because only a commit that is not older than it can take its place.
  bookmark_ = session_.site().read_bookmark();
  is_installed_ = session_.attach(Session::Access::reading) &&
                  session_.is_true(fmt::format(installed_condition, target_alias));
  commits_ = 0;
  owners_.clear();
  changes_.clear();
  if (!is_installed_) return {};
  StoredTexts texts;
  session_.run(fmt::format(contents_query, target_alias, constant(slot_)), [&](const json& row) {
    if (row.at(0) == "feed") {
      texts.version = row.at(1);
      commits_ = row.at(2);
      texts.point = point_ = row.at(3);
    } else if (row.at(0) == "state") {
      texts.states.emplace_back(row.at(1), row.at(2));
    } else {
      owners_[{row.at(1), row.at(2)}] = row.at(3);
      if (!row.at(4).is_null()) texts.records.push_back(row.at(4));
    }
  });
  if (commits_ == 0) return {};
  Database::Contents contents = decode_contents(texts, slot_);
  if (!bookmark_.empty() && contents.stored) follow_bookmark(bookmark_, *contents.stored);
  return contents;
}

// A bookmark of another commit is out of date, or the tables have been restored without it.
void Store::follow_bookmark(const std::string& text, sink::Stored& stored) {
  try {
    const json bookmark = parse_stored_json(text);
    require_known_format("the target's bookmark", bookmark.at("version"), bookmark_version);
    if (bookmark.at("commits") != commits_ || bookmark.at("committed_point") != point_) return;
    const auto point = decode_resume_point(bookmark.at("point"));
    if (!point) return;
    bookmark.at("states").get_to(changes_);
    stored.point = *point;
    update(stored.states, changes_);
  } catch (const json::exception& error) {
    // Without it, the slot is ahead of the tables, which is reported as a gap.
    log::warn("ignoring the target's bookmark, which is damaged: {}", printable(error.what()));
  }
}

std::vector<std::string> Store::installation() const {
  if (is_installed_) return {};
  return {"CREATE SCHEMA IF NOT EXISTS walcat",
          "CREATE TABLE IF NOT EXISTS walcat.feeds (slot VARCHAR, version INTEGER, commits BIGINT, "
          "committed_at TIMESTAMPTZ, lsn VARCHAR, point VARCHAR)",
          "CREATE TABLE IF NOT EXISTS walcat.states (slot VARCHAR, name VARCHAR, state VARCHAR)",
          "CREATE TABLE IF NOT EXISTS walcat.tables (schema_name VARCHAR, table_name VARCHAR, "
          "slot VARCHAR, state VARCHAR, reason VARCHAR, record VARCHAR)"};
}

std::optional<Owner> Store::other_owner(const Name& table) const {
  const auto found = owners_.find(table);
  if (found == owners_.end() || found->second == slot_) return std::nullopt;
  return Owner{found->second};
}

bool Store::is_own(const Name& table) const {
  return table.schema == own_schema || (owners_.contains(table) && !other_owner(table));
}

void Store::move_bookmark(const ResumePoint& point, const SourceStates& changes) {
  add_changes(changes_, changes);
  std::string text = in_ascii({{"version", bookmark_version},
                               {"commits", commits_},
                               {"committed_point", point_},
                               {"point", encode(point)},
                               {"states", changes_}});
  if (text == bookmark_) return;
  session_.site().write_bookmark(text);
  bookmark_ = std::move(text);
}

void Store::require_own_position() {
  const auto own_tables = std::ranges::count(owners_ | std::views::values, slot_);
  if (session_.is_true(fmt::format(position_condition, target_alias, constant(slot_), commits_,
                                   constant(point_), own_tables)))
    return;
  throw Error{ErrorKind::rolled_back,
              "the target's position is not the one that this walcat left there"};
}

void Store::replace(std::string_view table, const std::vector<std::string>& columns,
                    const std::vector<std::vector<std::string>>& rows, std::string_view condition) {
  if (rows.empty()) return;
  std::vector<Stage::Column> staged;
  staged.reserve(columns.size());
  for (const std::string& name : columns) staged.push_back({name, {}});
  session_.stage().begin(std::move(staged));
  for (const auto& row : rows) session_.stage().add_row(row);
  session_.run(fmt::format(
      "DELETE FROM {0}.walcat.{1} t USING {2} s WHERE {3}; INSERT INTO {0}.walcat.{1} BY NAME "
      "SELECT nullif(COLUMNS(* EXCLUDE (part)), '') FROM {2} WHERE {4} <> ''",
      target_alias, table, session_.stage().finish(), condition, columns.back()));
}

void Store::commit(const ResumePoint& point, const SourceStates& changes, const Records& records,
                   const std::function<void()>& write_tables) {
  add_changes(changes_, changes);
  std::vector<std::vector<std::string>> states;
  for (const auto& [name, state] : changes_)
    states.push_back({slot_, in_ascii(name), state.empty() ? "" : in_ascii(state)});
  std::vector<std::vector<std::string>> tables;
  for (const auto& [name, record] : records) {
    tables.push_back({name.schema, name.name, slot_,
                      record ? std::string{name_of(record->state)} : "",
                      record ? record->reason : "", record ? encode(*record) : ""});
  }
  std::string next_point = in_ascii(encode(point));
  if (!is_installed_) session_.prepare_for_readers();
  session_.transact([&] {
    for (const std::string& statement : installation())
      session_.run(fmt::format("USE {}; {}; USE memory", target_alias, statement));
    require_own_position();
    write_tables();
    replace("states", {"slot", "name", "state"}, states, "t.slot = s.slot AND t.name = s.name");
    replace("tables", {"schema_name", "table_name", "slot", "state", "reason", "record"}, tables,
            "t.schema_name = s.schema_name AND t.table_name = s.table_name");
    session_.run(
        fmt::format("DELETE FROM {0}.walcat.feeds WHERE slot = {1}; "
                    "INSERT INTO {0}.walcat.feeds VALUES ({1}, {2}, {3}, now(), '{4}', {5})",
                    target_alias, constant(slot_), store_version, commits_ + 1,
                    point.position().text(), constant(next_point)));
  });
  is_installed_ = true;
  ++commits_;
  point_ = std::move(next_point);
  changes_.clear();
  for (const auto& [name, record] : records) owners_[name] = record ? slot_ : "";
  std::erase_if(owners_, [](const auto& named) { return named.second.empty(); });
}

}  // namespace walcat::target::duckdb
