#include "walcat/verify/result.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"
#include "walcat/pg/catalog/survey.hpp"

namespace walcat::verify {
namespace {

const char* name_of(Status status) {
  return std::array{"equal", "unknown", "different"}.at(static_cast<std::size_t>(status));
}

std::uint64_t count_rows(std::span<const Result> results) {
  std::uint64_t rows = 0;
  for (const Result& result : results) rows += result.rows;
  return rows;
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string keys_line(const Result& result, std::string_view label, const Result::Rows& rows) {
  if (rows.first_keys.empty()) return {};
  std::vector<std::string> keys;
  for (const Result::Key& key : rows.first_keys) {
    std::vector<std::string> values;
    for (const auto& value : key) values.push_back(value.value_or("null"));
    keys.push_back(fmt::format("({})", fmt::join(values, ", ")));
  }
  return fmt::format("{}: ({})={}{}", label, fmt::join(result.key, ", "), fmt::join(keys, ", "),
                     rows.count > keys.size() ? ", ..." : "");
}

std::vector<std::string> details_of(const Result& result) {
  std::vector<std::string> lines{keys_line(result, "missing", result.missing),
                                 keys_line(result, "extra", result.extra),
                                 keys_line(result, "different", result.different)};
  if (!result.different_columns.empty())
    lines.push_back(
        fmt::format("columns that differ: {}", fmt::join(result.different_columns, ", ")));
  if (result.is_absent) lines.emplace_back("the target lacks the table");
  for (const auto& [name, source_type, target_type] : result.wrong_columns) {
    lines.push_back(target_type.empty()
                        ? fmt::format("the target lacks column {}", name)
                        : fmt::format("column {} is {} in the source, but {} in the target", name,
                                      source_type, target_type));
  }
  std::erase(lines, "");
  return lines;
}

std::string table_text(const Result& result) {
  const Status status = result.status();
  std::string line =
      fmt::format("{}.{}: {}, ", result.table.schema, result.table.name, name_of(status));
  line += status == Status::unknown ? "because " + result.obstacle : counted(result.rows, "row");
  if (status != Status::different) return printable(line) + '\n';
  std::string text = fmt::format("{}; {} missing, {} extra, {} different\n", printable(line),
                                 result.missing.count, result.extra.count, result.different.count);
  for (const std::string& detail : details_of(result)) text += "  " + printable(detail) + '\n';
  return text;
}

Json keys_json(const Result& result, const Result::Rows& rows) {
  Json keys = Json::array();
  for (const Result::Key& key : rows.first_keys) {
    Json& object = keys.emplace_back(Json::object());
    for (std::size_t place = 0; place < key.size(); ++place)
      object[result.key[place]] = or_null(key[place]);
  }
  return keys;
}

Json table_json(const Result& result) {
  Json object{{"schema", result.table.schema},
              {"table", result.table.name},
              {"status", name_of(result.status())},
              {"reason", or_null(result.obstacle)}};
  if (result.status() == Status::unknown) return object;
  Json columns = Json::array();
  for (const auto& [name, source_type, target_type] : result.wrong_columns)
    columns.push_back(
        {{"name", name}, {"source_type", source_type}, {"target_type", or_null(target_type)}});
  object.update({{"lsn", result.position.text()},
                 {"rows", result.rows},
                 {"missing", result.missing.count},
                 {"extra", result.extra.count},
                 {"different", result.different.count},
                 {"missing_keys", keys_json(result, result.missing)},
                 {"extra_keys", keys_json(result, result.extra)},
                 {"different_keys", keys_json(result, result.different)},
                 {"different_columns", result.different_columns},
                 {"wrong_columns", columns},
                 {"table_missing", result.is_absent}});
  return object;
}

}  // namespace

Status Result::status() const {
  if (!obstacle.empty()) return Status::unknown;
  const bool differs =
      is_absent || !wrong_columns.empty() || missing.count + extra.count + different.count > 0;
  return differs ? Status::different : Status::equal;
}

Status status_of(std::span<const Result> results) {
  Status worst = Status::equal;
  for (const Result& result : results) worst = std::max(worst, result.status());
  return worst;
}

int exit_status(Status status) {
  return std::array{0, exit_error, 2}.at(static_cast<std::size_t>(status));
}

std::string as_text(const Handover& handover) {
  std::string text;
  for (const auto& [kind, names] : handover.lacking)
    text += printable(fmt::format("the target lacks {}: {}", kind, pg::name_some(names))) + '\n';
  const std::string rows = handover.results.empty()
                               ? "their rows were not compared"
                               : counted(count_rows(handover.results), "row") + " verified";
  return text + fmt::format(
                    "cutover complete: the target has all changes of {} and the sequences; {}\n"
                    "When the application uses the target, stop the feed, and run:\n"
                    "  on the source: {}\n  on the target: {}\n",
                    counted(handover.tables, "table"), rows, handover.source_removal,
                    handover.target_removal);
}

Json as_json(const Handover& handover) {
  Json object = as_json(handover.results);
  object.update({{"status", "complete"},
                 {"verified", !handover.results.empty()},
                 {"lacking", handover.lacking},
                 {"source_removal", handover.source_removal},
                 {"target_removal", handover.target_removal}});
  return object;
}

std::string as_text(std::span<const Result> results) {
  std::string text;
  for (const Result& result : results) text += table_text(result);
  const Status status = status_of(results);
  const std::string tables = counted(results.size(), "table");
  if (status == Status::equal)
    return fmt::format("{}equal: {}, {}\n", text, tables, counted(count_rows(results), "row"));
  return fmt::format("{}{}: {} of {}\n", text, name_of(status),
                     std::ranges::count(results, status, &Result::status), tables);
}

Json as_json(std::span<const Result> results) {
  Json tables = Json::array();
  for (const Result& result : results) tables.push_back(table_json(result));
  return {
      {"status", name_of(status_of(results))}, {"rows", count_rows(results)}, {"tables", tables}};
}

}  // namespace walcat::verify
