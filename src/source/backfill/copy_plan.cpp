#include "walcat/source/backfill/copy_plan.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace walcat::source::backfill {
namespace {

constexpr const char* columns_digest_query = R"(
  (SELECT encode(sha256(textsend(coalesce(
     string_agg(format('%s %s %s %I', attnum, atttypid, atttypmod, attname), ',' ORDER BY attnum), ''))), 'hex')
   FROM pg_attribute WHERE attrelid = {} AND attnum > 0 AND NOT attisdropped))";

constexpr const char* plan_check_query = R"(
  SELECT to_regclass({root_name}) = {root} AND to_regclass({name}) = {oid}
         AND ({oid} = {root} OR {root} IN (SELECT pg_partition_ancestors({oid})))
         AND {digest} = '{expected}' AS holds, {keys_hold} AS keys_hold, {more}
  FROM (SELECT) one LEFT JOIN (SELECT {key_columns} {from} LIMIT 0) no_row ON false)";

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

/// Empty if the columns' operators are in several schemas, because it can name only one.
std::string row_comparison(const CopyPlan& plan, const Operands& operands, std::string_view sign) {
  const std::string& schema = plan.key.front().operator_schema;
  if (std::ranges::count(plan.key, schema, &KeyColumn::operator_schema) != std::ssize(plan.key))
    return {};
  return fmt::format("({}) OPERATOR({}.{}) ({})", fmt::join(operands.columns, ", "), schema, sign,
                     fmt::join(operands.values, ", "));
}

std::string order_by(const CopyPlan& plan, const snapshot::Relation& relation,
                     std::string_view direction) {
  std::string order;
  for (const KeyColumn& column : plan.key)
    order += fmt::format("{} {}.{} {}", order.empty() ? " ORDER BY" : ",", relation.in_sql,
                         column.in_sql, direction);
  return order;
}

}  // namespace

std::string columns_digest_sql(const std::string& table) {
  return fmt::format(columns_digest_query, table);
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

std::string chunk_query(const CopyPlan& plan, const snapshot::Relation& relation,
                        const std::string& condition, std::uint64_t limit) {
  const snapshot::Part& part = plan.part;
  std::vector<std::string> values = part.values;
  if (!part.row_filter.empty()) {
    for (const change::Column& column : part.table.columns) {
      if (!column.in_key)
        values[column.index] =
            fmt::format("CASE WHEN {} THEN {} END", part.row_filter, values[column.index]);
    }
    values.insert(values.begin(), fmt::format("({}) IS TRUE", part.row_filter));
  }
  return fmt::format("SELECT {} {}{} LIMIT {}", fmt::join(values, ", "),
                     relation.from_clause(condition), order_by(plan, relation, "ASC"), limit);
}

std::string last_key_query(const CopyPlan& plan, const snapshot::Relation& relation) {
  std::vector<std::string> values = plan.part.values;
  for (const change::Column& column : plan.part.table.columns) {
    if (!column.in_key) values[column.index] = "NULL";
  }
  if (!plan.part.row_filter.empty()) values.insert(values.begin(), "false");
  return fmt::format("SELECT {} {}{} LIMIT 1", fmt::join(values, ", "), relation.from_clause(),
                     order_by(plan, relation, "DESC"));
}

std::string is_written_since(const CopyPlan& plan, const snapshot::Relation& relation,
                             const Key& key, change::Xid since, const pg::Connection& connection) {
  if (!plan.may_read_xmin || key.empty() || since == 0) return "false";
  return fmt::format("(SELECT bool_or(age(xmin) <= age('{}'::xid)) {})", since,
                     relation.from_clause(condition_for(plan, {&key, 1}, connection)));
}

std::string plan_check(const CopyPlan& plan, const snapshot::Relation& relation,
                       std::initializer_list<Key> keys, const std::string& more,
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
  const std::string root = fmt::format("{}::oid", plan.root.oid);
  return fmt::format(plan_check_query, arg("root_name", connection.quote(plan.root.in_sql)),
                     arg("root", root), arg("name", connection.quote(relation.in_sql)),
                     arg("oid", fmt::format("{}::oid", relation.oid)),
                     arg("digest", columns_digest_sql(root)), arg("expected", plan.columns_digest),
                     arg("keys_hold", keys_hold), arg("more", more),
                     arg("key_columns", fmt::to_string(fmt::join(key_columns, ", "))),
                     arg("from", relation.from_clause()));
}

}  // namespace walcat::source::backfill
