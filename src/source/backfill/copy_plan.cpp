#include "walcat/source/backfill/copy_plan.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "walcat/base/server_version.hpp"

namespace walcat::source::backfill {
namespace {

// Selects the columns of the replica identity index, or else of the primary key. A query can name
// an operator or a collation only if the role may use its schema.
constexpr const char* indexes_query = R"(
  SELECT c.oid, a.attnum, a.attcollation, p.oprnamespace::regnamespace AS operator_schema,
         (SELECT format('%s.%I', collnamespace::regnamespace, collname) FROM pg_collation
          WHERE oid = a.attcollation) AS collation
  FROM pg_class c
  JOIN pg_index i ON i.indrelid = c.oid AND i.indisvalid AND i.indimmediate
    AND CASE c.relreplident WHEN 'i' THEN i.indisreplident ELSE i.indisprimary END
  CROSS JOIN generate_subscripts(i.indclass, 1) place
  JOIN pg_attribute a ON (a.attrelid, a.attnum) = (c.oid, i.indkey[place])
  LEFT JOIN pg_opclass k ON k.oid = i.indclass[place] AND k.opcdefault
    AND i.indcollation[place] = a.attcollation AND i.indoption[place] = 0
  LEFT JOIN pg_amop o ON (o.amopfamily, o.amoplefttype, o.amoprighttype, o.amopstrategy)
                       = (k.opcfamily, k.opcintype, k.opcintype, 5)
  LEFT JOIN pg_operator p ON p.oid = o.amopopr AND p.oprname = '>'
    AND has_schema_privilege(p.oprnamespace, 'USAGE')
    AND NOT EXISTS (SELECT FROM pg_collation WHERE oid = a.attcollation
                    AND NOT has_schema_privilege(collnamespace, 'USAGE'))
  WHERE c.oid = ANY ('{{{}}}'::oid[]) ORDER BY c.oid, place)";

constexpr const char* same_columns_query = R"(
  (SELECT coalesce(sum(xmin::text::int8), 0) FROM pg_attribute WHERE attrelid = {} AND attnum > 0) = {})";

// Walks pg_inherits, because pg_partition_tree() would lock every partition.
constexpr const char* same_partitions_query = R"(
  AND (WITH RECURSIVE below (oid, writer) AS (
         SELECT {}::oid, 0::int8 UNION ALL
         SELECT inhrelid, i.xmin::text::int8 FROM below
         JOIN pg_inherits i ON inhparent = below.oid {})
       SELECT sum(writer) FROM below) = {})";

constexpr const char* plan_check_query = R"(
  SELECT {is_unchanged} AND to_regclass({name}) = {oid} AND {is_member} AS holds,
         {keys_hold} AS keys_hold, {more}
  FROM (SELECT) one LEFT JOIN (SELECT {key_columns} {from} LIMIT 0) no_row ON false)";

/// Sets the plan's key if the index has exactly the table's key columns. `index` lists its `rows`.
void choose_key(const pg::Result& rows, const std::vector<int>& index, CopyPlan& plan) {
  const change::Table& table = *plan.part.table;
  std::vector<const change::Column*> key;
  for (const change::Column& column : table.columns) {
    if (column.in_key) key.push_back(&column);
  }
  if (!table.has_key || key.size() != index.size()) return;
  std::vector<KeyColumn> columns;
  std::string order;
  for (const int row : index) {
    const auto found = std::ranges::find(key, rows.number<catalog::ColumnNumber>("attnum", row),
                                         &change::Column::number);
    // Without an operator, the index's order differs from ORDER BY's or the role may not use it.
    if (found == key.end() || rows.value("operator_schema", row).empty()) return;
    columns.push_back({enquote((*found)->name_bytes, '"'), rows.value("collation", row),
                       rows.value("operator_schema", row),
                       static_cast<std::size_t>(found - key.begin())});
    order += fmt::format("{} {} {},", (*found)->number(), (*found)->type_oid,
                         rows.oid("attcollation", row));
  }
  plan.key = std::move(columns);
  // Partitions that are read one by one come in another order than through their root.
  const bool by_partition = plan.part.source.table->is_partitioned() && plan.part.is_direct;
  plan.order = order + (by_partition ? "by partition" : "");
}

/// Both sides of a comparison of some key columns with their values.
struct Operands {
  std::vector<std::string> columns;
  std::vector<std::string> values;
  /// The values as string constants.
  std::vector<std::string> texts;
};

// CASE gives both sides the column's base type, without naming the type: the role may lack USAGE on
// its schema, and a domain over an enum has no operators. The planner folds the CASE away.
Operands operands_for(const CopyPlan& plan, const Key& key, const pg::Connection& connection) {
  const std::vector<std::string_view> values = values_of(key);
  Operands operands;
  for (const KeyColumn& column : plan.key) {
    operands.columns.push_back(fmt::format("CASE WHEN true THEN {} END", column.in_sql));
    operands.texts.push_back(connection.quote(std::string{values.at(column.place)}));
    operands.values.push_back(
        fmt::format("CASE WHEN false THEN {} ELSE {} END{}{}", column.in_sql, operands.texts.back(),
                    column.collation.empty() ? "" : " COLLATE ", column.collation));
  }
  return operands;
}

// With an empty search_path, a plain operator could compare in another order than the index has.
std::string comparison(const CopyPlan& plan, const Operands& operands, std::size_t index,
                       std::string_view sign) {
  return fmt::format("{} OPERATOR({}.{}) {}", operands.columns[index],
                     plan.key[index].operator_schema, sign, operands.values[index]);
}

std::vector<std::string> equalities(const CopyPlan& plan, const Operands& operands,
                                    std::size_t count) {
  std::vector<std::string> all;
  all.reserve(count + 1);
  for (std::size_t index = 0; index < count; ++index)
    all.push_back(comparison(plan, operands, index, "="));
  return all;
}

/// Empty if the columns' operators are in several schemas, because a row comparison takes only one.
std::string row_comparison(const CopyPlan& plan, const Operands& operands, std::string_view sign) {
  const std::string& schema = plan.key.front().operator_schema;
  if (std::ranges::count(plan.key, schema, &KeyColumn::operator_schema) != std::ssize(plan.key))
    return {};
  return fmt::format("({}) OPERATOR({}.{}) ({})", fmt::join(operands.columns, ", "), schema, sign,
                     fmt::join(operands.values, ", "));
}

std::string order_by(const CopyPlan& plan, const snapshot::From& relation,
                     std::string_view direction) {
  std::string order;
  for (const KeyColumn& column : plan.key)
    order += fmt::format("{} {}.{} {}", order.empty() ? " ORDER BY" : ",", relation.table->in_sql,
                         column.in_sql, direction);
  return order;
}

}  // namespace

std::vector<CopyPlan> plan_copies(pg::Connection& connection, std::vector<snapshot::Part> parts) {
  std::vector<catalog::Oid> oids;
  oids.reserve(parts.size());
  for (const snapshot::Part& part : parts) oids.push_back(part.table->oid);
  const pg::Result rows =
      connection.query(fmt::format(indexes_query, fmt::join(oids, ",")), "read the keys");
  std::map<catalog::Oid, std::vector<int>> indexes;
  for (int row = 0; row < rows.rows(); ++row) indexes[rows.oid("oid", row)].push_back(row);

  std::vector<CopyPlan> plans;
  plans.reserve(parts.size());
  for (snapshot::Part& part : parts) {
    const std::vector<int>& index = indexes[part.table->oid];
    choose_key(rows, index, plans.emplace_back(CopyPlan{std::move(part)}));
  }
  return plans;
}

std::string is_unchanged(const catalog::Source& source, bool has_partitions,
                         const pg::Connection& connection) {
  const catalog::Relation& table = *source.table;
  std::uint64_t writers = 0;
  for (const catalog::Column& column : table.columns) writers += column.written_by;
  std::string condition = fmt::format(same_columns_query, table.oid, writers);
  const auto add_name = [&](const catalog::Relation& named) {
    condition +=
        fmt::format(" AND to_regclass({}) = {}::oid", connection.quote(named.in_sql), named.oid);
  };
  add_name(table);
  const int version = connection.server_version();
  // The stream would not clear the rows that were read before a TRUNCATE.
  if (version < since::streamed_truncates)
    condition += fmt::format(" AND pg_relation_filenode({}) = {}::oid", table.oid, table.file);
  // A filter may exclude a parent's new name.
  for (const auto& ancestor : source.ancestors) add_name(*ancestor);
  if (!has_partitions || !table.is_partitioned()) return condition;
  writers = 0;
  for (const auto& partition : source.partitions) writers += partition->attached_by;
  return condition +
         fmt::format(same_partitions_query, table.oid,
                     version >= since::concurrent_detach ? "AND NOT inhdetachpending" : "",
                     writers);
}

std::vector<std::string> conditions_after(const CopyPlan& plan, const Key& key,
                                          const pg::Connection& connection) {
  if (key.empty()) return {""};
  const Operands operands = operands_for(plan, key, connection);
  if (const std::string whole = row_comparison(plan, operands, ">"); !whole.empty()) return {whole};
  std::vector<std::string> conditions;
  for (std::size_t last = plan.key.size(); last-- > 0;) {
    std::vector<std::string> parts = equalities(plan, operands, last);
    parts.push_back(comparison(plan, operands, last, ">"));
    conditions.push_back(fmt::to_string(fmt::join(parts, " AND ")));
  }
  return conditions;
}

std::string condition_up_to(const CopyPlan& plan, const Key& key,
                            const pg::Connection& connection) {
  const Operands operands = operands_for(plan, key, connection);
  if (std::string whole = row_comparison(plan, operands, "<="); !whole.empty()) return whole;
  return fmt::format("{} AND NOT ({})", comparison(plan, operands, 0, "<="),
                     fmt::join(conditions_after(plan, key, connection), " OR "));
}

std::string condition_for(const CopyPlan& plan, std::span<const Key> keys,
                          const pg::Connection& connection) {
  std::vector<std::string> alternatives;
  for (const Key& key : keys) {
    const auto parts = equalities(plan, operands_for(plan, key, connection), plan.key.size());
    alternatives.push_back(fmt::to_string(fmt::join(parts, " AND ")));
  }
  return fmt::to_string(fmt::join(alternatives, " OR "));
}

std::string chunk_query(const CopyPlan& plan, const snapshot::From& relation,
                        const std::string& condition, std::uint64_t limit) {
  const snapshot::Part& part = plan.part;
  std::vector<std::string> values = part.values;
  if (!part.row_filter.empty()) {
    for (const change::Column& column : part.table->columns) {
      if (!column.in_key)
        values[column.index] =
            fmt::format("CASE WHEN {} THEN {} END", part.row_filter, values[column.index]);
    }
    values.insert(values.begin(), fmt::format("({}) IS TRUE", part.row_filter));
  }
  return fmt::format("SELECT {} {}{} LIMIT {}", fmt::join(values, ", "), relation.clause(condition),
                     order_by(plan, relation, "ASC"), limit);
}

std::string last_key_query(const CopyPlan& plan, const snapshot::From& relation) {
  std::vector<std::string> values = plan.part.values;
  for (const change::Column& column : plan.part.table->columns) {
    if (!column.in_key) values[column.index] = "NULL";
  }
  if (!plan.part.row_filter.empty()) values.insert(values.begin(), "false");
  return fmt::format("SELECT {} {}{} LIMIT 1", fmt::join(values, ", "), relation.clause(),
                     order_by(plan, relation, "DESC"));
}

std::string is_written_since(const CopyPlan& plan, const snapshot::From& relation, const Key& key,
                             catalog::Xid since, const pg::Connection& connection) {
  if (!plan.part.is_direct || key.empty() || since == 0) return "false";
  return fmt::format("(SELECT bool_or(age(xmin) <= age('{}'::xid)) {})", since,
                     relation.clause(condition_for(plan, {&key, 1}, connection)));
}

std::string plan_check(const CopyPlan& plan, const snapshot::From& relation,
                       std::initializer_list<Key> keys, bool is_first, const std::string& more,
                       const pg::Connection& connection) {
  using fmt::arg;
  std::vector<std::string> key_columns;
  key_columns.reserve(plan.key.size());
  for (const KeyColumn& column : plan.key) key_columns.push_back(column.in_sql);
  std::string keys_hold = "true";
  for (const Key& key : keys) {
    if (key.empty()) continue;
    const Operands operands = operands_for(plan, key, connection);
    for (std::size_t index = 0; index < plan.key.size(); ++index)
      keys_hold +=
          fmt::format(" AND format('%s', {}) = {}", operands.values[index], operands.texts[index]);
  }
  // Check the set of partitions for the first query, because a copy begins by clearing the table;
  // the stream brings the rows of partitions added later. Check it for a query on the root too,
  // which would read a partition that is attached only for a while.
  const catalog::Relation& table = *relation.table;
  const catalog::Oid root = plan.part.table->oid;
  const std::string is_member =
      table.oid == root
          ? "true"
          : fmt::format("{}::oid IN (SELECT pg_partition_ancestors({}::oid))", root, table.oid);
  return fmt::format(
      plan_check_query,
      arg("is_unchanged",
          is_unchanged(plan.part.source, is_first || table.is_partitioned(), connection)),
      arg("is_member", is_member), arg("name", connection.quote(table.in_sql)),
      arg("oid", fmt::format("{}::oid", table.oid)), arg("keys_hold", keys_hold), arg("more", more),
      arg("key_columns", fmt::to_string(fmt::join(key_columns, ", "))),
      arg("from", relation.clause()));
}

}  // namespace walcat::source::backfill
