#include "walcat/target/postgresql/layout.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "walcat/base/server_version.hpp"
#include "walcat/target/postgresql/store.hpp"
#include "walcat/target/sql.hpp"
#include "walcat/value/literal.hpp"

namespace walcat::target::postgresql {
namespace {

// With an empty search_path, a plain = would not find the operator of an extension's type.
constexpr const char* layouts_query = R"(
SELECT asked.nspname, asked.name, c.oid, c.relkind, c.relpersistence = 'u' AS is_unlogged,
  (SELECT bool_and(has_table_privilege(c.oid, needed))
   FROM unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) needed) AS is_writable,
  (SELECT inhparent::regclass FROM pg_inherits WHERE inhrelid = c.oid AND c.relispartition) AS parent,
  (WITH RECURSIVE up (oid, depth) AS (
     SELECT c.oid, 0 UNION ALL
     SELECT inhparent, depth + 1 FROM up JOIN pg_inherits ON inhrelid = up.oid AND inhseqno = 1)
   SELECT ARRAY[nspname, relname] FROM up JOIN pg_class r ON r.oid = up.oid
   JOIN pg_namespace n ON n.oid = relnamespace ORDER BY depth DESC LIMIT 1) AS root,
  ARRAY(
    SELECT ROW(attname, format_type(atttypid, atttypmod), format_type(base.oid, -1), (
        SELECT format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname) FROM pg_opclass k
        JOIN pg_amop ON (amopfamily, amoplefttype, amoprighttype) = (opcfamily, opcintype, opcintype)
        JOIN pg_operator o ON o.oid = amopopr AND amopstrategy = 3
        WHERE base.oid >= 16384 AND opcintype = base.oid AND opcdefault AND opcmethod = 403),
      base.oid <> atttypid, attnotnull, attinhcount > 0, attidentity,
      (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef
       WHERE (adrelid, adnum) = (attrelid, attnum) AND {}),
      atthasdef OR attidentity <> '')
    FROM pg_attribute, LATERAL (
      WITH RECURSIVE down (oid, next) AS (
        SELECT oid, typbasetype FROM pg_type WHERE oid = atttypid UNION ALL
        SELECT t.oid, t.typbasetype FROM down JOIN pg_type t ON t.oid = next)
      SELECT oid FROM down WHERE next = 0) base
    WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum) AS columns,
  ARRAY(
    SELECT ROW((SELECT relname FROM pg_class WHERE oid = indexrelid), ARRAY(
        SELECT (SELECT attname FROM pg_attribute WHERE (attrelid, attnum) = (c.oid, indkey[place]))
        FROM generate_subscripts(indclass, 1) place ORDER BY place), indisunique, indisprimary)
    FROM pg_index
    WHERE indrelid = c.oid AND indisvalid AND indpred IS NULL AND indexprs IS NULL) AS indexes
FROM unnest($1, $2) asked (nspname, name), pg_class c
WHERE (c.relname, c.relnamespace)
  = (asked.name::name, (SELECT oid FROM pg_namespace WHERE nspname = asked.nspname::name)))";

std::vector<std::string> fields_of(const std::string& row) {
  std::vector<std::string> fields;
  for (const value::Field& field : value::split_row(row)) fields.push_back(field.value_or(""));
  return fields;
}

Layout layout_at(const Rows& rows, int row) {
  const std::vector<std::string> parts = rows.list("root", row);
  const Name root{parts.at(0), parts.at(1)};
  Layout layout{.oid = rows->oid("oid", row),
                .name = identifier(rows.name(row)),
                .root = identifier(root),
                .root_name = root,
                .partition_of = rows.text("parent", row),
                .kind = rows.text("relkind", row)[0],
                .is_unlogged = rows->is_true("is_unlogged", row),
                .is_writable = rows->is_true("is_writable", row)};
  for (const std::string& column : rows.list("columns", row)) {
    const std::vector<std::string> field = fields_of(column);
    layout.columns.push_back({field.at(0), field.at(1), field.at(2),
                              field.at(3).empty() ? "=" : field.at(3), field.at(4) == "t",
                              field.at(5) == "t", field.at(6) == "t", field.at(7)[0], field.at(8),
                              field.at(9) == "t"});
  }
  for (const std::string& index : rows.list("indexes", row)) {
    const std::vector<std::string> field = fields_of(index);
    layout.indexes.push_back(
        {field.at(0), value::split_array(field.at(1)), field.at(2) == "t", field.at(3) == "t"});
  }
  return layout;
}

/// Removes the part in parentheses, and returns it.
std::string take_modifier(std::string& type) {
  const std::size_t open = type.find('(');
  if (open == std::string::npos) return {};
  std::string modifier = type.substr(open, type.find(')', open) - open + 1);
  type.erase(open, modifier.size());
  return modifier;
}

}  // namespace

const Layout::Column* Layout::column(const std::string& column_name) const {
  const auto found = std::ranges::find(columns, column_name, &Column::name);
  return found != columns.end() ? &*found : nullptr;
}

const Layout::Index* Layout::primary_key() const {
  const auto found = std::ranges::find(indexes, true, &Index::is_primary);
  return found != indexes.end() ? &*found : nullptr;
}

bool Layout::is_unique_by(const std::vector<std::string>& key) const {
  return std::ranges::any_of(indexes, [&](const Index& index) {
    return index.is_unique && std::ranges::all_of(index.columns, [&](const std::string& one) {
             return std::ranges::count(key, one) > 0;
           });
  });
}

bool Layout::is_indexed_by(const std::vector<std::string>& key) const {
  return std::ranges::any_of(indexes, [&](const Index& index) {
    return std::ranges::count(key, index.columns.at(0)) > 0;
  });
}

bool holds_values_of(std::string target, std::string source) {
  // Server versions differ in which names they quote.
  std::erase(target, '"');
  std::erase(source, '"');
  if (target == source) return true;
  const std::string target_modifier = take_modifier(target);
  const std::string source_modifier = take_modifier(source);
  if (target == "text" || target == "character varying") return true;
  if (target == "numeric" && source == target && !target_modifier.empty()) {
    const auto scale = [](const std::string& modifier) { return split(modifier, ',').back(); };
    return !source_modifier.empty() && scale(target_modifier) == scale(source_modifier);
  }
  if (!target_modifier.empty()) return false;
  constexpr std::array<std::string_view, 4> by_width{"smallint", "integer", "bigint", "numeric"};
  const auto* const narrower = std::ranges::find(by_width, source);
  return target == source || (target == "double precision" && source == "real") ||
         std::find(narrower, by_width.end(), target) != by_width.end();
}

void Layouts::forget(const Name& name) {
  known_.erase(name);
  expected_.insert(name);
}

void Layouts::expect(const Name& name) {
  if (!known_.contains(name)) expected_.insert(name);
}

Layout* Layouts::find(const Name& name) {
  if (!known_.contains(name)) {
    expected_.insert(name);
    read();
  }
  std::optional<Layout>& layout = known_.at(name);
  return layout ? &*layout : nullptr;
}

void Layouts::read() {
  const std::vector<Name> names{expected_.begin(), expected_.end()};
  const bool has_generated = session_.server_version() >= since::generated_columns;
  const Rows rows =
      session_.query(fmt::format(layouts_query, has_generated ? "attgenerated <> ''" : "false"),
                     as_parameters(names));
  expected_.clear();
  for (const Name& name : names) known_[name] = std::nullopt;
  for (int row = 0; row < rows.size(); ++row) known_[rows.name(row)] = layout_at(rows, row);
}

}  // namespace walcat::target::postgresql
