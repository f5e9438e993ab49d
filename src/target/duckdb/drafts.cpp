#include "walcat/target/duckdb/drafts.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "walcat/base/text.hpp"
#include "walcat/target/sql.hpp"

namespace walcat::target::duckdb {

namespace {

constexpr const char* schemas_query =
    "SELECT json_array(schema_name) FROM duckdb_schemas() WHERE database_name = '{}'";

constexpr const char* layouts_query = R"(
SELECT json_array(schema_name, table_name,
  list([column_name, data_type, nullif(column_default, 'NULL')] ORDER BY column_index))
FROM duckdb_columns() SEMI JOIN duckdb_tables() USING (database_name, schema_name, table_name)
WHERE database_name = '{0}' GROUP BY schema_name, table_name UNION ALL
SELECT json_array(schema_name, view_name, []) FROM duckdb_views() WHERE database_name = '{0}')";

}  // namespace

Name folded(const Name& name) { return {lower_case(name.schema), lower_case(name.name)}; }

std::map<Name, Layout> Drafts::read_catalog() {
  std::map<Name, Layout> layouts;
  stored_schemas_.clear();
  if (!session_.attach(Session::Access::reading)) return layouts;
  session_.run(fmt::format(schemas_query, target_alias), [&](const nlohmann::json& row) {
    stored_schemas_[lower_case(row.at(0).get<std::string>())] = row.at(0);
  });
  session_.run(fmt::format(layouts_query, target_alias), [&](const nlohmann::json& row) {
    Layout layout{.name = {row.at(0), row.at(1)}, .is_view = row.at(2).empty()};
    for (const auto& column : row.at(2)) {
      layout.columns.push_back({column.at(0), Type::named(column.at(1))});
      if (!column.at(2).is_null()) layout.with_defaults.insert(layout.columns.back().name);
    }
    layouts[folded(layout.name)] = layout;
  });
  return layouts;
}

const Layout* Drafts::stored(const Name& name) {
  if (!stored_) stored_ = read_catalog();
  const auto found = stored_->find(folded(name));
  return found != stored_->end() ? &found->second : nullptr;
}

const Draft* Drafts::find(const Name& name) {
  open_batch();
  auto found = drafts_.find(folded(name));
  if (found == drafts_.end()) {
    const Layout* const layout = stored(name);
    if (layout == nullptr || layout->is_view) return nullptr;
    found = drafts_.emplace(folded(name), Entry{Draft{session_, *layout}}).first;
  }
  const std::optional<Draft>& draft = found->second.draft;
  return draft && draft->name() == name ? &*draft : nullptr;
}

Draft& Drafts::edit(const Name& name) {
  Entry* const entry = find(name) != nullptr ? &drafts_.at(folded(name)) : nullptr;
  if (entry == nullptr || !entry->draft)
    throw Refusal{Refusal::Kind::other, "the table is gone", session_.place()};
  entry->is_changed = true;
  return *entry->draft;
}

std::string Drafts::find_namesake(const Name& name, const Name& except) {
  const Name key = folded(name);
  const Layout* const layout = stored(name);
  std::string schema = stored_schemas_.contains(key.schema) ? stored_schemas_.at(key.schema) : "";
  for (auto next = drafts_.lower_bound({key.schema, ""});
       schema.empty() && next != drafts_.end() && next->first.schema == key.schema; ++next) {
    if (const auto& draft = next->second.draft) schema = draft->name().schema;
  }
  if (!schema.empty() && schema != name.schema)
    return fmt::format("schema \"{}\"", printable(schema));
  if (key == folded(except)) return {};
  if (const auto found = drafts_.find(key); found != drafts_.end())
    return found->second.draft ? "table " + quoted(found->second.draft->name()) : "";
  if (layout == nullptr) return {};
  return (layout->is_view ? "view " : "table ") + quoted(layout->name);
}

void Drafts::add(Draft draft) {
  const Name key = folded(draft.name());
  drafts_.insert_or_assign(key, Entry{std::move(draft), true});
}

void Drafts::drop(const Name& name) {
  if (find(name) != nullptr) drafts_.at(folded(name)) = {.is_changed = true};
}

bool Drafts::has_changes() const {
  return std::ranges::any_of(drafts_, [](const auto& named) { return named.second.is_changed; });
}

void Drafts::begin_batch() {
  before_batch_ = drafts_;
  is_in_batch_ = true;
}

void Drafts::open_batch() {
  if (!is_in_batch_ || has_open_batch_) return;
  session_.attach(Session::Access::reading);
  session_.run("BEGIN");
  has_open_batch_ = true;
}

void Drafts::end_batch() {
  is_in_batch_ = false;
  if (std::exchange(has_open_batch_, false)) session_.run("COMMIT");
}

void Drafts::undo_batch() {
  is_in_batch_ = false;
  if (std::exchange(has_open_batch_, false)) session_.run("ROLLBACK");
  drafts_ = std::move(before_batch_);
}

// A table must not be read after the transaction has written to it.
void Drafts::prepare_commit() {
  if (!stored_) stored_ = read_catalog();
  for (auto& [key, entry] : drafts_) {
    if (!entry.draft || !entry.draft->base()) continue;
    const Name base = folded(entry.draft->base().value());
    if (base == key || !drafts_.at(base).draft) continue;
    session_.attach(Session::Access::reading);
    entry.draft->replace("FROM " + entry.draft->rows());
  }
}

void Drafts::write() {
  std::set<std::string> schemas;
  for (const auto& [key, entry] : drafts_) {
    if (!entry.is_changed || !entry.draft) continue;
    const Name& name = entry.draft->name();
    if (!stored_schemas_.contains(key.schema) && schemas.insert(key.schema).second)
      session_.run(
          fmt::format("CREATE SCHEMA IF NOT EXISTS {}.{}", target_alias, identifier(name.schema)));
    try {
      for (const std::string& statement : entry.draft->statements(stored(key)))
        session_.run(statement);
    } catch (const Refusal& refusal) {
      throw Error{
          ErrorKind::rejected,
          fmt::format("the target refuses a change to table {}: {}", quoted(name), refusal.what()),
          "In the target, drop what stands in the way, such as an index, a constraint or "
          "partitioning. Then run "
          "walcat again. Or leave the table out with --exclude-table."};
    }
  }
  for (const auto& [key, entry] : drafts_) {
    if (const Layout* const layout = entry.draft ? nullptr : stored(key))
      session_.run("DROP TABLE " + sql_name(layout->name));
  }
}

void Drafts::forget() {
  stored_.reset();
  drafts_.clear();
  before_batch_.clear();
}

}  // namespace walcat::target::duckdb
