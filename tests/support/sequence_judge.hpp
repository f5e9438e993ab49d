#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

namespace walcat::test {

/// Replays the lines of one sequence as a consumer would, and compares that with its tables.
class SequenceJudge {
 public:
  struct Fault {
    std::string kind;  ///< "wrong copies", "wrong definitions", "leaks" or "bad keys".
    std::string text;
  };
  struct Counts {
    /// Of a published table under a name that had been copied before.
    int copies = 0;
    /// Those without which the replay would have been right too.
    int needless_copies = 0;
    /// Tables of which walcat hides more than it has to, and says so.
    std::set<std::string> hidden_in_doubt;
  };

  /// Takes a line of --format=json --values=text.
  void read(const nlohmann::json& line);
  /// Instead of lines: takes a table from SequenceTarget. `published` is null if it is not.
  void read_table(const nlohmann::json& table, const nlohmann::json* published);
  /// The secret columns are there, with addresses in place of their values.
  void expect_masks() { expects_masks_ = true; }

  /// From now on walcat may hide any part of this table.
  void allow_hiding(const std::string& table) { warned_of_.insert(table); }
  /// At the end of a run. `tables` are by name, from published_tables() in sequence_helpers.sql.
  void compare(const std::map<std::string, nlohmann::json>& tables);

  /// Before a target's tables are read again.
  void forget_tables() { copies_.clear(); }

  /// The first one.
  const std::optional<Fault>& fault() const { return fault_; }
  const Counts& counts() const { return counts_; }

 private:
  using Rows = std::vector<nlohmann::json>;
  struct Copy {
    Rows rows;
    /// As they would be without this run's copies.
    Rows streamed_rows;
    int copies = 0;
    bool is_copied_again = false;
    bool is_called_stale = false;
    /// What this run has copied.
    std::set<std::string> read_columns;
    nlohmann::json last_row_line;
  };

  void compare_definitions(const nlohmann::json& table, const nlohmann::json& published);
  void check_key(const Copy& copy, const nlohmann::json& line);
  void compare(const std::string& name, const Copy& copy, const nlohmann::json& table);
  void check_exclusions(const std::string& name, const Copy& copy, const nlohmann::json& table);
  void find(std::string kind, std::string text);

  std::map<std::string, Copy> copies_;
  std::set<std::string> warned_of_;
  bool expects_masks_ = false;
  std::optional<Fault> fault_;
  Counts counts_;
};

}  // namespace walcat::test
