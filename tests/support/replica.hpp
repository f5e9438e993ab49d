#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include "support/sql.hpp"

namespace walcat::test {

/// A consumer of --format=json. Tables go by "schema.name", without the schema "public".
class Replica {
 public:
  enum class Method : std::uint8_t {
    clears,          ///< Empties a table at `backfill_begin`.
    sweeps,          ///< At `backfill_end`, removes the rows that it has not seen since the begin.
    ignores_copies,  ///< Knows a table only if it was empty when the slot was created.
  };

  explicit Replica(Method method) : method_(method) {}

  void apply(const nlohmann::json& line);
  /// Sorted, a line for each, without null values.
  std::string rows(const std::string& table) const;
  /// Whether it has the row of a `read` line, with those values.
  bool has(const nlohmann::json& read) const;

 private:
  struct Row {
    nlohmann::json values;
    bool is_seen = true;
  };
  /// By key, or else by all values.
  using Table = std::multimap<std::string, Row>;

  static void change(Table& table, const nlohmann::json& line);

  Method method_;
  std::map<std::string, Table> tables_;
};

/// Replays an output in each way that the manual allows, and checks what holds for every line.
class Replay {
 public:
  /// `steady` tables get all their rows through the stream, which so shows what each copy must
  /// have.
  explicit Replay(std::set<std::string> steady = {}) : steady_(std::move(steady)) {}

  /// Skips the lines that it has had. Throws at the first that is wrong.
  void read(std::string_view output);
  /// Empty if both kinds of consumer have the rows that the publication has of each of its tables.
  std::string compare(Sql& session, const std::string& publication) const;

  /// How many lines of each `op` it has read.
  const std::map<std::string, std::size_t>& counts() const { return counts_; }

 private:
  void check(const nlohmann::json& line);
  void check_version(const nlohmann::json& line);

  std::set<std::string> steady_;
  Replica clearing_{Replica::Method::clears};
  Replica sweeping_{Replica::Method::sweeps};
  Replica streamed_{Replica::Method::ignores_copies};
  std::size_t offset_ = 0;
  std::pair<std::string, std::uint64_t> last_number_;
  /// The highest value of the column "version" for each table and key.
  std::map<std::string, std::int64_t> versions_;
  std::map<std::string, std::size_t> counts_;
};

/// The output without the lines whose `lsn` and `seq` are not above those of an earlier one.
std::string without_repeats(std::string_view output);

}  // namespace walcat::test
