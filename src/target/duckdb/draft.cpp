#include "walcat/target/duckdb/draft.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "walcat/base/text.hpp"
#include "walcat/target/sql.hpp"

namespace walcat::target::duckdb {

namespace {

std::string null_of(const Type& type) { return fmt::format("NULL::{}", type.name); }

std::string same_values(const std::vector<std::string>& columns) {
  return listed(
      columns,
      [](const std::string& name) {
        return fmt::format("b.{0} IS NOT DISTINCT FROM g.{0}", identifier(name));
      },
      " AND ");
}

}  // namespace

Draft::Draft(Session& session, const Layout& stored)
    : session_(&session), name_(stored.name), base_(stored.name) {
  for (const auto& [name, type] : stored.columns) {
    columns_.push_back({name, type, fmt::format("c{}", next_id_++), "b." + identifier(name), name});
    columns_.back().has_default = stored.with_defaults.contains(name);
    locators_.push_back(name);
  }
}

const Draft::Column* Draft::column(const std::string& name) const {
  const auto found = std::ranges::find(columns_, name, &Column::name);
  return found != columns_.end() ? &*found : nullptr;
}

Draft::Column& Draft::own(const Column& column) {
  return columns_[static_cast<std::size_t>(&column - columns_.data())];
}

std::string Draft::is_excluded() const {
  return conditions_.empty() ? "false"
                             : fmt::format("({}) IS TRUE", fmt::join(conditions_, " OR "));
}

std::string Draft::stored_rows(const std::string& more) const {
  return fmt::format(
      "SELECT {}{} FROM (FROM {} WHERE NOT {}) b{}",
      listed(columns_, [](const Column& one) { return one.value + " AS " + one.id; }), more,
      sql_name(base_.value_or(Name{})), is_excluded(),
      gone_.empty() ? "" : fmt::format(" ANTI JOIN {} g ON {}", gone_, same_values(locators_)));
}

std::string Draft::no_rows() const {
  const auto nothing = [](const Column& one) { return null_of(one.type) + " AS " + one.id; };
  return fmt::format("SELECT {} WHERE false", listed(columns_, nothing));
}

std::string Draft::rows() const {
  std::string query = base_ ? stored_rows() : no_rows();
  if (!added_.empty())
    query += fmt::format(" UNION ALL SELECT {} FROM {}", listed(columns_, &Column::id), added_);
  return '(' + query + ')';
}

void Draft::rename_column(const Column& column, std::string name) {
  own(column).name = std::move(name);
}

void Draft::drop_column(const Column& column) {
  columns_.erase(columns_.begin() + (&column - columns_.data()));
}

void Draft::add_column(std::string name, Type type, const std::optional<std::string>& value) {
  Column column{std::move(name), std::move(type), fmt::format("c{}", next_id_++)};
  if (value) {
    if (std::string text; !column.type.import(*value, text)) column.type = {};
    Stage& stage = session_->stage();
    stage.begin({{"value", column.type}});
    stage.add_row({*value});
    column.value =
        fmt::format("(SELECT value FROM {})", session_->make_scratch("FROM " + stage.finish()));
  } else {
    column.value = null_of(column.type);
    column.is_addable = true;
  }
  if (!added_.empty()) {
    session_->run(fmt::format("CREATE OR REPLACE TABLE {0} AS SELECT *, {1} AS {2} FROM {0}",
                              added_, column.value, column.id));
  }
  columns_.push_back(std::move(column));
}

void Draft::convert(const Column& column, const Type& type,
                    const std::function<std::string(const std::string&)>& conversion) {
  own(column) = {column.name, type, column.id, conversion(column.value)};
  if (added_.empty()) return;
  session_->run(fmt::format("CREATE OR REPLACE TABLE {0} AS SELECT * REPLACE ({1} AS {2}) FROM {0}",
                            added_, conversion(column.id), column.id));
}

void Draft::cast(const Column& column, const Type& type) {
  convert(column, type, [&](const std::string& value) {
    return fmt::format("TRY_CAST({}::VARCHAR AS {})", value, type.name);
  });
}

void Draft::widen(const Column& column) {
  Stage& stage = session_->stage();
  stage.begin({{"own", {}}, {"source", {}}});
  session_->run(fmt::format("SELECT json_array(v::VARCHAR, {}) FROM (SELECT DISTINCT {} AS v FROM "
                            "{}) WHERE v IS NOT NULL",
                            column.type.exported("v"), column.id, rows()),
                [&](const nlohmann::json& row) {
                  stage.add_row({row.at(0), column.type.to_source(row.at(1))});
                });
  const std::string texts = session_->make_scratch("FROM " + stage.finish());
  convert(column, {}, [&](const std::string& value) {
    return fmt::format("(SELECT any_value(m.source) FROM {} m WHERE m.own = {}::VARCHAR)", texts,
                       value);
  });
}

void Draft::clear() {
  base_.reset();
  gone_.clear();
  conditions_.clear();
  added_.clear();
}

void Draft::insert(const std::string& query) {
  if (added_.empty()) added_ = session_->make_scratch(no_rows());
  session_->run(fmt::format("INSERT INTO {} BY NAME {}", added_, query));
}

void Draft::replace(const std::string& query) {
  std::string table = session_->make_scratch(query);
  clear();
  added_ = std::move(table);
}

void Draft::delete_where(const std::string& condition) {
  if (condition == "true") clear();  // Then no DDL depends on the stored table.
  if (base_) {
    // A constant that DuckDB cannot read has to fail now, and not at the commit.
    session_->row(
        fmt::format("SELECT json_array(count(*)) FROM {} WHERE {}", sql_name(*base_), condition));
    conditions_.push_back(condition);
  }
  if (added_.empty()) return;
  const auto named = [](const Column& one) {
    return fmt::format("r.{} AS {}", one.id, identifier(one.name));
  };
  session_->run(fmt::format("DELETE FROM {} r WHERE EXISTS (FROM (SELECT {}) WHERE {})", added_,
                            listed(columns_, named), condition));
}

std::string Draft::take(const std::string& sought, const std::string& condition,
                        const std::vector<const Column*>& key,
                        const std::vector<const Column*>& wanted) {
  const bool is_stored_key = !key.empty() && std::ranges::none_of(key, [](const Column* one) {
    return one->stored_name.empty();
  });
  if (gone_.empty() && is_stored_key) {
    locators_.clear();
    for (const Column* one : key) locators_.push_back(one->stored_name);
  }
  std::string locators;
  std::vector<std::string> named_locators;
  for (const std::string& name : locators_) {
    locators += fmt::format(", b.{} AS k{}", identifier(name), named_locators.size());
    named_locators.push_back(fmt::format("k{} AS {}", named_locators.size(), identifier(name)));
  }
  const std::string values = listed(wanted, &Column::id);
  const std::string join = fmt::format("r SEMI JOIN {} s ON {}", sought, condition);
  std::vector<std::string> parts;
  if (base_) {
    parts.push_back(fmt::format("SELECT {}, COLUMNS('^k'), true AS is_stored FROM ({}) {}", values,
                                stored_rows(locators), join));
  }
  if (!base_ || !added_.empty())
    parts.push_back(fmt::format("SELECT {} FROM {} {}", values, base_ ? added_ : rows(), join));
  std::string taken =
      session_->make_scratch(fmt::to_string(fmt::join(parts, " UNION ALL BY NAME ")));
  if (!added_.empty())
    session_->run(fmt::format("DELETE FROM {} r USING {} s WHERE {}", added_, sought, condition));
  if (!base_) return taken;
  const std::string gone = fmt::format("SELECT DISTINCT {} FROM {} WHERE is_stored",
                                       fmt::join(named_locators, ", "), taken);
  if (gone_.empty()) {
    gone_ = session_->make_scratch(gone);
  } else {
    session_->run(fmt::format("INSERT INTO {} {}", gone_, gone));
  }
  return taken;
}

std::string Draft::creation() const {
  const auto declared = [](const Column& one) {
    return identifier(one.name) + ' ' + one.type.name;
  };
  return fmt::format("CREATE TABLE {} ({})", identifier(name_), listed(columns_, declared));
}

std::string Draft::insertion(const std::string& source) const {
  return fmt::format("INSERT INTO {} ({}) SELECT {} FROM {}", sql_name(name_),
                     listed(columns_, [](const Column& one) { return identifier(one.name); }),
                     listed(columns_, &Column::id), source);
}

std::optional<std::vector<std::string>> Draft::alterations(const Layout& stored) const {
  std::vector<std::string> actions;
  for (const Column& one : columns_) {
    if (one.stored_name == one.name) continue;
    const bool is_taken = std::ranges::any_of(stored.columns, [&](const Stage::Column& other) {
      return lower_case(other.name) == lower_case(one.name);
    });
    const bool was_locator = !gone_.empty() && std::ranges::count(locators_, one.stored_name) > 0;
    if (is_taken || was_locator || (one.stored_name.empty() && !one.is_addable))
      return std::nullopt;
    actions.push_back(one.is_addable ? fmt::format("ADD {} {}", identifier(one.name), one.type.name)
                                     : fmt::format("RENAME {} TO {}", identifier(one.stored_name),
                                                   identifier(one.name)));
  }
  for (const auto& [name, type] : stored.columns) {
    if (std::ranges::count(columns_, name, &Column::stored_name) > 0) continue;
    if (!gone_.empty() && std::ranges::count(locators_, name) > 0) return std::nullopt;
    actions.push_back("DROP " + identifier(name));
  }
  if (!actions.empty() && !conditions_.empty()) return std::nullopt;
  for (std::string& action : actions)
    action = fmt::format("ALTER TABLE {} {}", sql_name(name_), action);
  return actions;
}

std::vector<std::string> Draft::statements(const Layout* stored) const {
  const std::string table = sql_name(name_);
  const bool has_name = stored != nullptr && stored->name == name_;
  if (auto in_place = has_name && base_ == name_ ? alterations(*stored) : std::nullopt) {
    if (!conditions_.empty()) {
      in_place->push_back(fmt::format("DELETE FROM {} b WHERE {}{}", table, is_excluded(),
                                      gone_.empty() ? ""
                                                    : fmt::format(" OR EXISTS (FROM {} g WHERE {})",
                                                                  gone_, same_values(locators_))));
    } else if (!gone_.empty()) {
      in_place->push_back(fmt::format("DELETE FROM {} b USING {} g WHERE {}", table, gone_,
                                      same_values(locators_)));
    }
    if (!added_.empty()) in_place->push_back(insertion(added_));
    return *in_place;
  }
  // A table that stays keeps what the user has given it, such as comments and partitions.
  const auto is_alike = [](const Column& one, const Stage::Column& other) {
    return one.name == other.name && one.type == other.type;
  };
  if (has_name && base_ != name_ && std::ranges::equal(columns_, stored->columns, is_alike))
    return {"DELETE FROM " + table, insertion(rows())};
  const auto named = [](const Column& one) { return one.id + " AS " + identifier(one.name); };
  return {fmt::format("CREATE {}TABLE {} AS SELECT {} FROM {}",
                      stored != nullptr ? "OR REPLACE " : "", table, listed(columns_, named),
                      rows())};
}

}  // namespace walcat::target::duckdb
