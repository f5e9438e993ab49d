#include "walcat/format/json/schema_lines.hpp"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "walcat/base/crc.hpp"
#include "walcat/format/json_row.hpp"
#include "walcat/format/json_text.hpp"

namespace walcat::format::json {
namespace {

constexpr std::string_view columns_state_prefix = "columns:";

std::string columns_state_name(const std::string& members) {
  return std::string{columns_state_prefix} + members.substr(1);
}

/// The members "type" and "definition", which is null unless the type is one of the user's.
// NOLINTNEXTLINE(misc-no-recursion): a type cannot contain itself
std::string type_members(const catalog::DataType* type, const std::string& otherwise,
                         const catalog::Catalog& catalog) {
  // NOLINTNEXTLINE(misc-no-recursion)
  const auto of = [&](catalog::TypeKey key) {
    return type_members(catalog.type(key.first, key.second), "", catalog);
  };
  std::vector<std::string> items;
  std::string definition = "null";
  if (type == nullptr || type->oid < value::first_own_oid) {
    // A built-in or unknown type has no definition.
  } else if (type->base) {
    definition =
        fmt::format(R"({{"domain":{{{},"not_null":{}}}}})", of(*type->base), type->not_null);
  } else if (type->element != 0 || type->subtype != 0) {
    const char* const range = type->kind == 'm' ? "multirange" : "range";
    definition = fmt::format(R"({{"{}":{{{}}}}})", type->element != 0 ? "array" : range,
                             of({std::max(type->element, type->subtype), -1}));
  } else if (type->is_enum()) {
    items.resize(type->labels.size());
    for (const catalog::Label& label : type->labels)
      items.at(label.rank - 1) = json_string(label.text);
    definition = fmt::format(R"({{"enum":[{}]}})", fmt::join(items, ","));
  } else if (type->is_composite()) {
    for (const catalog::Column& field : type->fields) {
      if (!field.is_dropped)
        items.push_back(fmt::format(R"({{"name":{},{}}})", json_string(field.name),
                                    of({field.type, field.type_modifier})));
    }
    definition = fmt::format(R"({{"composite":[{}]}})", fmt::join(items, ","));
  }
  return fmt::format(
      R"("type":{},"definition":{})",
      json_string(otherwise.empty() && type != nullptr ? type->with_modifier : otherwise),
      definition);
}

/// The members that only the catalog has, apart from the expressions.
std::string catalog_members(const catalog::Column* column) {
  if (column == nullptr) return R"("number":null,"not_null":null,"identity":null)";
  const char* const when = column->identity == 'a' ? R"("always")" : R"("by_default")";
  return fmt::format(R"("number":{},"not_null":{},"identity":{})", column->number, column->not_null,
                     column->identity != '\0' ? when : "null");
}

std::string expression_members(const change::Column& column, const catalog::Column* known) {
  const std::string expression = known != nullptr ? column.shown(known->expression) : "";
  const std::string text = expression.empty() ? "null" : json_string(expression);
  const bool generates = known != nullptr && known->generated != '\0';
  return fmt::format(R"("default":{},"generated":{})", generates ? "null" : text,
                     generates ? text : "null");
}

}  // namespace

void SchemaLines::begin(const change::Transaction& transaction, std::string lsn) {
  // This may throw NotReady, so it has to come before anything of the transaction is written.
  if (context_.states.states().size() >= next_search_)
    forget_dropped_tables(transaction.xid.value_or(0));
  ++transactions_;
  lsn_ = std::move(lsn);
  uncommitted_.clear();
}

std::optional<std::string> SchemaLines::line_for(const change::Table& table) {
  if (!table.has_all_columns) return std::nullopt;
  Described& described = described_.of(table, [&] { return describe(table); });
  if (described.checked_in == transactions_) return std::nullopt;

  described.checked_in = transactions_;

  const std::string name = columns_state_name(described.name);
  const SourceStates& states =
      uncommitted_.contains(name) ? uncommitted_ : context_.states.states();
  const auto previous = states.find(name);
  if (previous != states.end() && previous->second == described.state) return std::nullopt;
  std::string line = fmt::format(R"({{"op":"schema"{},"lsn":{},"columns":{},"previous":{}}})",
                                 described.name, lsn_, described.columns,
                                 previous != states.end()
                                     ? previous->second.substr(0, previous->second.rfind(']') + 1)
                                     : "null");
  uncommitted_[name] = described.state;
  return line;
}

void SchemaLines::commit() {
  for (const auto& [name, columns] : std::exchange(uncommitted_, {}))
    context_.states.set_state(name, columns);
}

SchemaLines::Described SchemaLines::describe(const change::Table& table) const {
  std::vector<std::string> columns;
  std::vector<std::string> stored;
  std::uint32_t crc = 0;
  // The line names types as they are called today, so the expressions come from today's table too.
  const auto today = table.relation ? context_.catalog().table(table.relation->oid) : nullptr;
  for (const change::Column& column : table.columns) {
    if (column.hidden) continue;
    const catalog::DataType* const type = context_.type_of(column);
    const bool is_dropped = type == nullptr && column.type_oid != 0;
    const std::string members = fmt::format(
        R"("name":{},{},"key":{},{})", json_string(column.name),
        type_members(type, is_dropped ? column.name_of_dropped_type() : column.type_in_sql,
                     context_.catalog()),
        table.has_key && column.in_key, catalog_members(column.in_catalog));
    const catalog::Column* const latest = today ? today->column(column.number()) : nullptr;
    const std::string expressions = expression_members(
        column, latest != nullptr && !latest->is_dropped ? latest : column.in_catalog);
    columns.push_back(fmt::format("{{{},{}}}", members, expressions));
    stored.push_back(fmt::format("{{{}}}", members));
    crc = extend_crc(crc, expressions);
  }
  return {name_members(table.name), fmt::format("[{}]", fmt::join(columns, ",")),
          fmt::format("[{}]{}", fmt::join(stored, ","), crc)};
}

void SchemaLines::forget_dropped_tables(change::Xid xid) {
  context_.tracker.require(catalog::Moment{.xid = xid});
  std::set<std::string> in_use;
  for (const auto& [oid, history] : context_.catalog().histories()) {
    for (const auto& [table, seen_at] : history.versions)
      in_use.insert(columns_state_name(name_members(table->name)));
  }
  std::vector<std::string> unused;
  for (const auto& [name, state] : context_.states.states()) {
    if (name.starts_with(columns_state_prefix) && !in_use.contains(name)) unused.push_back(name);
  }
  for (const std::string& name : unused) context_.states.set_state(name, "");
  next_search_ = std::max(first_search, 2 * context_.states.states().size());
}

}  // namespace walcat::format::json
