#include "walcat/target/duckdb/ddl.hpp"

#include <algorithm>
#include <functional>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "walcat/base/log.hpp"
#include "walcat/base/text.hpp"
#include "walcat/catalog/proofs.hpp"
#include "walcat/target/stored.hpp"
#include "walcat/target/writer.hpp"

namespace walcat::target::duckdb {

namespace {

pg::Findings problem(const std::string& message, const char* hint) {
  return {{pg::Finding::Level::critical, "target", printable(message), hint}};
}

pg::Findings namesake_columns(const Name& table, const std::string& one, const std::string& other) {
  return problem(fmt::format("DuckDB cannot tell columns \"{}\" and \"{}\" of table {} apart, "
                             "because it ignores letter case",
                             one, other, quoted(table)),
                 "Rename one of them, or leave one out with --exclude-column.");
}

pg::Findings find_namesakes(const Name& table, const auto& columns) {
  std::map<std::string, std::string> names;
  for (const auto& column : columns) {
    const auto [known, is_new] = names.try_emplace(lower_case(column.name), column.name);
    if (!is_new) return namesake_columns(table, known->second, column.name);
  }
  return {};
}

bool has_values(Session& session, const Draft& draft, const Draft::Column& column) {
  return !session.settings().replaces_rows &&
         session.is_true(
             fmt::format("EXISTS (FROM {} WHERE {} IS NOT NULL)", draft.rows(), column.id));
}

/// Whether the column can get its new type while its values stay what they are.
bool keeps_values(const Draft& draft, const Alteration::Change& change) {
  const Draft::Column* const present = draft.column(change.before.name);
  const Type wanted = Type::of(change.after);
  if (present == nullptr || present->type == wanted || wanted.is_text()) return true;
  return present->type.is_text() ? !Type::of(change.before).is_text()
                                 : wanted.includes(present->type);
}

void change_types(Draft& draft, const Alteration& alteration, bool replaces_rows) {
  for (const auto& [before, after] : alteration.retyped) {
    const Draft::Column* const present = draft.column(after.name);
    const Type wanted = Type::of(after);
    if (present == nullptr || present->type == wanted) continue;
    // A column that has been widened stays so, unless its values are replaced.
    if (present->type.is_text() && (!replaces_rows || Type::of(before) == wanted)) continue;
    if (wanted.is_text() && !replaces_rows) {
      draft.widen(*present);
    } else {
      draft.cast(*present, wanted);
    }
  }
}

void add_columns(Session& session, Draft& draft, const Alteration& alteration, bool replaces_rows) {
  for (const Column& column : alteration.altered.sent_columns()) {
    const auto added = std::ranges::find(alteration.added, column.number, &Column::number);
    const Draft::Column* const present = draft.column(column.name);
    if (added == alteration.added.end()) {
      if (present == nullptr && replaces_rows) draft.add_column(column.name, Type::of(column));
      continue;
    }
    if (present != nullptr) {
      if (has_values(session, draft, *present)) throw taken_name_error(draft.name(), column.name);
      draft.drop_column(*present);
    }
    draft.add_column(column.name, Type::of(column), added->missing_value);
  }
}

/// Nothing pairs the new rows with the old ones.
void forget_own_values(Session& session, Draft& draft, const Definition& table) {
  for (const Draft::Column& column : draft.columns()) {
    if (table.column(column.name) == nullptr && has_values(session, draft, column))
      throw own_values_error(draft.name());
  }
  draft.clear();
}

}  // namespace

pg::Findings find_bad_columns(const Definition& table) {
  if (table.sent_columns().empty()) {
    return problem(
        fmt::format("DuckDB cannot have table {}, which has no columns", quoted(table.name)),
        "Leave it out with --exclude-table.");
  }
  for (const Column& column : table.sent_columns()) {
    const bool is_reserved = lower_case(column.name).starts_with("_ducklake_internal_");
    if (can_be_typed(column.name) && !is_reserved) continue;
    return problem(fmt::format("DuckDB cannot take the {} column \"{}\" of table {}",
                               is_reserved ? "reserved name of" : "control characters in",
                               column.name, quoted(table.name)),
                   "Rename the column, or leave it out with --exclude-column.");
  }
  auto sent = table.sent_columns();
  return find_namesakes(table.name, std::vector<Column>{sent.begin(), sent.end()});
}

pg::Findings find_bad_name(Drafts& drafts, const Name& name, const Name& except) {
  if (!can_be_typed(name.schema) || !can_be_typed(name.name)) {
    return problem(
        fmt::format("DuckDB cannot take the control characters in table {}", quoted(name)),
        "Rename the table, or leave it out with --exclude-table.");
  }
  const std::string namesake = folded(name).schema == own_schema
                                   ? "walcat's own schema"
                                   : drafts.find_namesake(name, except);
  if (namesake.empty()) return {};
  return problem(
      fmt::format("in the target, {} is in the way of table {}; DuckDB ignores letter case",
                  namesake, quoted(name)),
      "If the source has both, rename one. Otherwise drop the one in the target. Or leave the "
      "table out with --exclude-table.");
}

pg::Findings find_own_defaults(const Definition& table, const Draft& draft) {
  for (const Draft::Column& column : draft.columns()) {
    const Column* const source = table.column(column.name);
    if (!column.has_default || (source != nullptr && source->is_sent)) continue;
    return problem(
        fmt::format(
            "walcat cannot fill the target's own column \"{}\" of table {} from its default",
            column.name, quoted(table.name)),
        "In the target, drop the default or the column. A view can compute the value.");
  }
  return {};
}

pg::Findings find_misfits(const Definition& table, const Draft& draft) {
  for (const Column& column : table.sent_columns()) {
    const Draft::Column* const present = draft.column(column.name);
    if (present == nullptr || present->type.is_text() || present->type == Type::of(column) ||
        (column.type.empty() && present->type.kind != Type::Kind::other))
      continue;
    return problem(
        fmt::format("column \"{}\" of table {} is {} in the target, and not {} or VARCHAR",
                    column.name, quoted(table.name), present->type.name, Type::of(column).name),
        "Drop the table in the target, and walcat copies it again.");
  }
  return find_own_defaults(table, draft);
}

Draft draft_of(Session& session, const Name& name, const Definition& table) {
  Draft draft{session, name};
  for (const Column& column : table.sent_columns()) draft.add_column(column.name, Type::of(column));
  return draft;
}

void alter(Session& session, Draft& draft, Alteration& alteration, bool replaces_rows) {
  const auto is_lossless = std::bind_front(keeps_values, std::cref(draft));
  const pg::Findings bad_columns = find_bad_columns(alteration.altered);
  // The source may have mended a name since, which only a new copy can tell.
  if (!replaces_rows &&
      (!bad_columns.empty() || !std::ranges::all_of(alteration.retyped, is_lossless))) {
    alteration.stale = catalog::reason::column_changed;
    return;
  }
  pg::act_on(bad_columns);
  for (const Column& column : alteration.dropped) {
    if (const Draft::Column* const present = draft.column(column.name)) draft.drop_column(*present);
  }
  // One column may take another's name.
  std::vector<const Draft::Column*> renamed;
  renamed.reserve(alteration.renamed.size());
  for (const auto& [before, after] : alteration.renamed)
    renamed.push_back(draft.column(before.name));
  for (auto present = renamed.begin(); const auto& [before, after] : alteration.renamed) {
    if (const Draft::Column* const column = *present++) draft.rename_column(*column, after.name);
  }
  pg::act_on(find_namesakes(draft.name(), draft.columns()));
  change_types(draft, alteration, replaces_rows);
  add_columns(session, draft, alteration, replaces_rows);
  pg::act_on(find_namesakes(draft.name(), draft.columns()));
  if (replaces_rows && (alteration.changes_key || !alteration.altered.has_key()))
    forget_own_values(session, draft, alteration.altered);
}

void inherit(Draft& copy, const Draft& old, const Definition& table) {
  std::vector<std::string> own_values;
  for (const Draft::Column& column : old.columns()) {
    const Draft::Column* const copied = copy.column(column.name);
    if (copied != nullptr && column.type.is_text() && !copied->type.is_text()) copy.widen(*copied);
    if (copied != nullptr) continue;
    copy.add_column(column.name, column.type);
    own_values.push_back(fmt::format("o.{} AS {}", column.id, copy.columns().back().id));
  }
  if (own_values.empty() || !table.has_key()) return;
  const auto old_key = [&](const std::string& name) { return old.column(name)->id; };
  const auto equality = [&](const std::string& name) {
    return fmt::format("n.{}::VARCHAR = o.{}::VARCHAR", copy.column(name)->id, old_key(name));
  };
  copy.replace(fmt::format(
      "SELECT n.* REPLACE ({}) FROM {} n LEFT JOIN (SELECT DISTINCT ON ({}) * FROM {}) o ON {}",
      fmt::join(own_values, ", "), copy.rows(), listed(table.key(), old_key), old.rows(),
      listed(table.key(), equality, " AND ")));
}

}  // namespace walcat::target::duckdb
