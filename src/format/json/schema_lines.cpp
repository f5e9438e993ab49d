#include "walcat/format/json/schema_lines.hpp"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "walcat/format/json_row.hpp"
#include "walcat/format/json_text.hpp"

namespace walcat::format::json {
namespace {

constexpr std::string_view columns_state_prefix = "columns:";

std::string columns_state_name(const std::string& members) {
  return std::string{columns_state_prefix} + members.substr(1);
}

}  // namespace

void SchemaLines::begin(const change::Transaction& transaction, std::string lsn) {
  // Here, because nothing has been written yet if this has to wait.
  if (context_.states.states().size() >= next_search_)
    forget_dropped_tables(transaction.xid.value_or(0));
  ++transactions_;
  lsn_ = std::move(lsn);
  uncommitted_.clear();
}

std::optional<std::string> SchemaLines::line_for(const change::Change& change) {
  const change::Table& table = *change.table;
  if (!table.has_all_columns) return std::nullopt;
  Described& described = described_.of(table, [&] { return describe(table); });
  if (described.checked_in == transactions_) return std::nullopt;

  described.checked_in = transactions_;

  const std::string name = columns_state_name(described.name);
  const SourceStates& states =
      uncommitted_.contains(name) ? uncommitted_ : context_.states.states();
  const auto previous = states.find(name);
  if (previous != states.end() && previous->second == described.columns) return std::nullopt;
  std::string line =
      fmt::format(R"({{"op":"schema"{},"lsn":{},"columns":{},"previous":{}}})", described.name,
                  lsn_, described.columns, previous != states.end() ? previous->second : "null");
  uncommitted_[name] = described.columns;
  return line;
}

void SchemaLines::commit() {
  for (const auto& [name, columns] : std::exchange(uncommitted_, {}))
    context_.states.set_state(name, columns);
}

SchemaLines::Described SchemaLines::describe(const change::Table& table) const {
  std::string columns;
  for (const change::Column& column : table.columns) {
    if (column.hidden) continue;
    columns += fmt::format(R"({}{{"name":{},"type":{},"key":{}}})", columns.empty() ? "" : ",",
                           json_string(column.name), json_string(type_of(column)),
                           table.has_key && column.in_key);
  }
  return {name_members(table.name), "[" + columns + "]"};
}

std::string SchemaLines::type_of(const change::Column& column) const {
  if (column.type_oid == 0) return column.type_in_sql;
  const change::CatalogType* type = context_.schema.type_of(column);
  return type != nullptr ? type->own.in_sql : column.name_of_dropped_type();
}

void SchemaLines::forget_dropped_tables(change::Xid xid) {
  context_.schema.require({.xid = xid});
  std::set<std::string> in_use;
  for (const auto& [oid, table] : context_.schema.tables()) {
    for (const change::QualifiedName& name : table.names)
      in_use.insert(columns_state_name(name_members(name)));
  }
  std::vector<std::string> unused;
  for (const auto& [name, state] : context_.states.states()) {
    if (name.starts_with(columns_state_prefix) && !in_use.contains(name)) unused.push_back(name);
  }
  for (const std::string& name : unused) context_.states.set_state(name, "");
  next_search_ = std::max(first_search, 2 * context_.states.states().size());
}

}  // namespace walcat::format::json
