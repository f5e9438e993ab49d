#include "support/sequence_judge.hpp"

#include <algorithm>
#include <span>

#include <fmt/format.h>

#include "support/files.hpp"
#include "walcat/base/text.hpp"

namespace walcat::test {
namespace {

using nlohmann::json;
using ColumnNames = std::set<std::string>;

/// Only twins have ids from here on, and each pair has its own.
constexpr std::size_t digits_of_a_twin = 5;

/// Whether the rows agree in the members of `columns`. A missing value is null.
bool agree(const json& one, const json& other, const json& columns) {
  return std::ranges::all_of(columns.get_ref<const json::object_t&>(), [&](const auto& column) {
    return one.value(column.first, json{}) == other.value(column.first, json{});
  });
}

/// Finds the row by its key, or else by its old values, and inserts or replaces.
void apply_to(std::vector<json>& rows, const json& line) {
  const json& key = line.at("key");
  const json& old = line.at("old");
  json before = json::object();
  if (const json& sought = old.is_null() ? key : old; !sought.is_null()) {
    const auto found = std::ranges::find_if(
        rows, [&](const json& row) { return agree(row, sought, key.is_null() ? old : key); });
    if (found != rows.end()) {
      before = *found;
      rows.erase(found);
    }
  }
  json after = line.at("new");
  if (after.is_null()) return;
  for (const std::string column : line.value("unchanged", json::array()))
    after[column] = before[column];
  if (!key.is_null()) std::erase_if(rows, [&](const json& row) { return agree(row, key, key); });
  rows.push_back(std::move(after));
}

/// Sorted, a line for each, without nulls.
std::string text_of(std::vector<json> rows, const ColumnNames& left_out) {
  std::multiset<std::string> lines;
  for (json& row : rows) {
    std::erase_if(row.get_ref<json::object_t&>(), [&](const auto& cell) {
      return cell.second.is_null() || left_out.contains(cell.first);
    });
    lines.insert(row.dump());
  }
  return fmt::to_string(fmt::join(lines, "\n"));
}

/// Those columns of the table that some of the rows lack.
ColumnNames columns_missing_in(const std::vector<json>& rows, const json& table) {
  ColumnNames missing;
  if (table.at("rows").empty()) return missing;
  for (const auto& column : table.at("rows").front().items()) {
    if (!std::ranges::all_of(rows, [&](const json& row) { return row.contains(column.key()); }))
      missing.insert(column.key());
  }
  return missing;
}

bool is_address(const json& value) { return contains(value.dump(), "@example.com"); }

}  // namespace

void SequenceJudge::read(const json& line) {
  const std::string op = line.at("op");
  Copy& copy = copies_[line.value("schema", "") + "." + line.value("table", "")];
  if (op == "stale") {
    copy.is_called_stale = true;
  } else if (op == "backfill_begin") {
    copy.is_copied_again = copy.copies++ > 0;
    copy.is_called_stale = false;
    copy.rows.clear();
    copy.last_row_line = {};
  } else if (op == "truncate") {
    copy.rows.clear();
    copy.streamed_rows.clear();
  } else if (line.contains("key")) {
    if (contains(lower_case(line.dump()), "hush")) find("leaks", line.dump());
    check_key(copy, line);
    copy.last_row_line = line;
    apply_to(copy.rows, line);
    if (op != "read") {
      apply_to(copy.streamed_rows, line);
    } else {
      for (const auto& column : line.at("new").items()) copy.read_columns.insert(column.key());
    }
  }
}

void SequenceJudge::read_table(const json& table, const json* published) {
  const std::string name = table.at("name");
  Copy& copy =
      copies_[name] = {.rows = table.at("rows"), .is_called_stale = table.at("state") == "kept"};
  if (contains(lower_case(table.dump()), "hush")) find("leaks", table.dump());
  if (published == nullptr) return;
  if (copy.is_called_stale &&
      (published->at("may_be_hidden") || published->at("has_unlogged_partition")))
    return;
  if (table.at("state") != "copied" && !warned_of_.contains(name))
    find("wrong copies", fmt::format("{} is {}", name, table.at("state").dump()));
  // The source has no text for a generated column that it does not send.
  const auto sent = published->at("columns").get<ColumnNames>();
  for (const std::string column :
       table.value("/definition/generated"_json_pointer, json::array())) {
    for (json& row : sent.contains(column) ? std::span<json>{} : copy.rows) row.erase(column);
  }
  // A partition gets its parent's columns, even those that it hides.
  for (json& row : copy.rows)
    std::erase_if(row.get_ref<json::object_t&>(),
                  [](const auto& cell) { return cell.second.is_null(); });
  for (const json& row : copy.is_called_stale ? std::span<json>{} : copy.rows) {
    for (const auto& cell : row.items()) copy.read_columns.insert(cell.key());
  }
  if (!warned_of_.contains(name) && table.contains("definition"))
    compare_definitions(table, *published);
}

void SequenceJudge::compare_definitions(const json& table, const json& published) {
  const json& got = table.at("definition");
  const json& wanted = published.at("definition");
  const auto expect_same = [&](const json& one, const json& other) {
    if (one == other) return;
    find("wrong definitions",
         fmt::format("{} has {} instead of {}", table.at("name").dump(), one.dump(), other.dump()));
  };
  const auto is_shown = [&](const std::string& name) { return got.at("columns").contains(name); };
  for (const std::string column : published.at("columns")) {
    // A masked column lacks its default.
    if (is_shown(column) &&
        !(expects_masks_ && published.at("may_hide").get<ColumnNames>().contains(column)))
      expect_same(got.at("columns").at(column), wanted.at("columns").at(column));
  }
  if (std::ranges::all_of(wanted.at("key").get<ColumnNames>(), is_shown))
    expect_same(got.at("key"), wanted.at("key"));
  expect_same(got.at("ancestry"), wanted.at("ancestry"));
}

void SequenceJudge::check_key(const Copy& copy, const json& line) {
  const json& key = line.at("key");
  const json& last = copy.last_row_line;
  if (key.is_null()) {
    if ((line.at("op") == "update" || line.at("op") == "delete") && line.at("old").empty())
      find("bad keys", "nothing identifies the row of " + line.dump());
  } else if (key.empty()) {
    find("bad keys", "the key is empty in " + line.dump());
  } else if (line.at("op") == "insert" && !last.is_null() && last.at("op") == "insert" &&
             last.at("key") == key && last.at("xid") == line.at("xid") &&
             line.at("new").value("id", "").size() >= digits_of_a_twin) {
    find("bad keys", "the row before has the key of " + line.dump());
  }
}

void SequenceJudge::compare(const std::map<std::string, json>& tables) {
  for (const auto& [name, table] : tables) {
    check_exclusions(name, copies_[name], table);
    // The server does not send an unlogged partition's changes.
    if (!table.at("may_be_hidden") && !table.at("has_unlogged_partition"))
      compare(name, copies_[name], table);
  }
  for (auto& [name, copy] : copies_) {
    if (!tables.contains(name) && !copy.rows.empty() && !copy.is_called_stale)
      find("wrong copies", name + " is no longer published, and nothing has said so");
    copy.streamed_rows = copy.rows;
    copy.is_copied_again = false;
    copy.read_columns.clear();
  }
}

void SequenceJudge::check_exclusions(const std::string& name, const Copy& copy, const json& table) {
  const auto hidden = table.at("must_hide").get<ColumnNames>();
  for (const std::string& column : copy.read_columns) {
    const bool is_masked =
        expects_masks_ && std::ranges::all_of(copy.rows, [&](const json& row) {
          return row.value(column, json{}).is_null() || is_address(row.at(column));
        });
    if (table.at("must_be_hidden") || (hidden.contains(column) && !is_masked))
      find("leaks", fmt::format("the copy of {} has the column {}", name, column));
  }
}

void SequenceJudge::compare(const std::string& name, const Copy& copy, const json& table) {
  const auto rows = table.at("rows").get<Rows>();
  auto left_out = table.at("may_hide").get<ColumnNames>();
  const std::string expected = text_of(rows, left_out);
  const std::string fault = difference(text_of(copy.rows, left_out), expected);
  if (copy.is_copied_again) {
    ++counts_.copies;
    if (text_of(copy.streamed_rows, left_out) == expected) ++counts_.needless_copies;
  }
  if (fault.empty()) return;

  if (warned_of_.contains(name)) {
    left_out.merge(columns_missing_in(copy.rows, table));
    for (const json& row : copy.rows) {
      for (const auto& cell : row.items()) {
        if (is_address(cell.value())) left_out.insert(cell.key());
      }
    }
    if (copy.rows.empty() || copy.is_called_stale ||
        text_of(copy.rows, left_out) == text_of(rows, left_out)) {
      counts_.hidden_in_doubt.insert(name);
      return;
    }
  }
  const json key = copy.last_row_line.is_null() ? json{} : copy.last_row_line.at("key");
  const bool repeats = !key.empty() && std::ranges::any_of(rows, [&](const json& row) {
    return std::ranges::count_if(rows, [&](const json& other) {
             return row.contains(key.begin().key()) && agree(row, other, key);
           }) > 1;
  });
  find(repeats ? "bad keys" : "wrong copies", name + ": " + fault);
}

void SequenceJudge::find(std::string kind, std::string text) {
  if (!fault_) fault_ = Fault{std::move(kind), std::move(text)};
}

}  // namespace walcat::test
