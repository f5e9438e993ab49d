#include "support/replica.hpp"

#include <algorithm>
#include <stdexcept>

#include <fmt/format.h>

#include "support/files.hpp"
#include "walcat/base/text.hpp"

namespace walcat::test {
namespace {

using nlohmann::json;

json without_nulls(json row) {
  std::erase_if(row.get_ref<json::object_t&>(),
                [](const auto& cell) { return cell.second.is_null(); });
  return row;
}

std::string identity_of(const json& row, const json& key) {
  if (key.is_null()) return without_nulls(row).dump();
  json identity;
  for (const auto& column : key.items()) identity[column.key()] = row.at(column.key());
  return identity.dump();
}

std::string sorted_lines(std::vector<std::string> lines) {
  std::ranges::sort(lines);
  return fmt::to_string(fmt::join(lines, "\n"));
}

std::pair<std::string, std::uint64_t> number_of(const json& line) {
  return {line.at("lsn"), line.at("seq")};
}

std::string name_in(const json& line) {
  const std::string schema = line.value("schema", "");
  return (schema == "public" ? "" : schema + ".") + line.value("table", "");
}

void require(bool holds, std::string_view fault) {
  if (!holds) throw std::runtime_error{std::string{fault}};
}

}  // namespace

void Replica::apply(const json& line) {
  const std::string op = line.at("op");
  if (!line.contains("table") || (op == "read" && method_ == Method::ignores_copies)) return;
  Table& table = tables_[name_in(line)];
  if (line.contains("key") && op != "truncate") {
    change(table, line);
  } else if (op == "truncate" || (op == "backfill_begin" && method_ == Method::clears)) {
    table.clear();
  } else if (op == "backfill_begin" && method_ == Method::sweeps) {
    for (auto& [identity, row] : table) row.is_seen = false;
  } else if (op == "backfill_end") {
    std::erase_if(table, [](const auto& entry) { return !entry.second.is_seen; });
  }
}

void Replica::change(Table& table, const json& line) {
  const json& key = line.at("key");
  const json& old = line.at("old");
  json before = json::object();
  if (!old.is_null() || !key.is_null()) {
    const auto found = table.find(identity_of(old.is_null() ? key : old, key));
    if (found != table.end()) before = table.extract(found).mapped().values;
  }
  json after = line.at("new");
  if (after.is_null()) return;
  for (const std::string column : line.value("unchanged", json::array()))
    after[column] = before[column];
  const std::string identity = identity_of(after, key);
  if (!key.is_null()) table.erase(identity);
  table.emplace(identity, Row{without_nulls(after)});
}

std::string Replica::rows(const std::string& table) const {
  std::vector<std::string> lines;
  if (const auto found = tables_.find(table); found != tables_.end()) {
    for (const auto& [identity, row] : found->second) lines.push_back(row.values.dump());
  }
  return sorted_lines(std::move(lines));
}

bool Replica::has(const json& read) const {
  const Table& table = tables_.at(name_in(read));
  const auto found = table.find(identity_of(read.at("new"), read.at("key")));
  return found != table.end() && found->second.values == without_nulls(read.at("new"));
}

void Replay::read(std::string_view output) {
  for (std::size_t end = 0; (end = output.find('\n', offset_)) != std::string_view::npos;
       offset_ = end + 1) {
    const std::string_view text = output.substr(offset_, end - offset_);
    try {
      const json line = json::parse(text);
      for (Replica* replica : {&clearing_, &sweeping_, &streamed_}) replica->apply(line);
      ++counts_[line.at("op")];
      if (line.contains("seq")) check(line);
    } catch (const std::exception& error) {
      throw std::runtime_error{
          fmt::format("{} at byte {}: {}", error.what(), offset_, text.substr(0, 400))};
    }
  }
}

void Replay::check(const json& line) {
  require(std::exchange(last_number_, number_of(line)) < number_of(line),
          "the number does not ascend");
  check_version(line);
  const std::string table = name_in(line);
  if (!steady_.contains(table)) return;
  // The proof for a partitioned table's TRUNCATE does not outlast a connection.
  require(line.at("op") != "stale" || line.at("reason") == "partition_truncated",
          "a table without DDL is stale");
  require(line.at("op") != "read" || streamed_.has(line),
          "the row is not as the stream has left it");
  if (line.at("op") != "backfill_end") return;
  for (const Replica* replica : {&clearing_, &sweeping_}) {
    const std::string fault = difference(replica->rows(table), streamed_.rows(table));
    require(fault.empty(), "the copy is not the table: " + fault);
  }
}

void Replay::check_version(const json& line) {
  const json row = line.value("new", json{});
  if (!row.contains("version") || line.at("key").is_null()) return;
  std::int64_t& known = versions_[line.at("table").dump() + line.at("key").dump()];
  require(std::exchange(known, row.at("version")) <= row.at("version"),
          "the key goes back in time");
}

std::string Replay::compare(Sql& session, const std::string& publication) const {
  constexpr const char* queries = R"(
    SELECT ltrim(concat(nullif(schemaname, 'public'), '.', tablename, ' '), '.') || format('SELECT to_jsonb(r) FROM (SELECT %s FROM %I.%I WHERE %s) r',
             (SELECT string_agg(quote_ident(name), ', ') FROM unnest(attnames) name),
             schemaname, tablename, coalesce(rowfilter, 'true'))
    FROM pg_publication_tables WHERE pubname = '{}')";
  std::string faults;
  for (const std::string& named : session.column(fmt::format(queries, publication))) {
    const std::string table = named.substr(0, named.find(" SELECT "));
    std::vector<std::string> rows = session.column(named.substr(table.size()));
    for (std::string& row : rows) row = without_nulls(json::parse(row)).dump();
    const std::string expected = sorted_lines(std::move(rows));
    for (const Replica* replica : {&clearing_, &sweeping_}) {
      if (const std::string fault = difference(replica->rows(table), expected); !fault.empty())
        faults += fmt::format("{}: {}\n", table, fault);
    }
  }
  return faults;
}

std::string without_repeats(std::string_view output) {
  std::string kept;
  std::pair<std::string, std::uint64_t> last;
  for (const std::string_view text : split(trim(output), '\n')) {
    const auto number = number_of(json::parse(text));
    if (number <= last) continue;
    last = number;
    kept.append(text) += '\n';
  }
  return kept;
}

}  // namespace walcat::test
