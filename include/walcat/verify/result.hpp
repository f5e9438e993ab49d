#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "walcat/base/json.hpp"
#include "walcat/base/lsn.hpp"
#include "walcat/catalog/relation.hpp"

namespace walcat::verify {

/// From the best to the worst.
enum class Status : std::uint8_t { equal, unknown, different };

/// What the comparison of one table has found. Text is in UTF-8.
struct Result {
  /// A value for each of the key's columns; nothing for NULL.
  using Key = std::vector<std::optional<std::string>>;

  struct Rows {
    std::uint64_t count = 0;
    /// Empty for a table without a key.
    std::vector<Key> first_keys;
  };

  struct WrongColumn {
    std::string name;
    std::string source_type;
    /// Empty if the target lacks the column.
    std::string target_type;
  };

  catalog::QualifiedName table;
  /// Why the table could not be compared; empty if it could.
  std::string obstacle;
  Lsn position;
  /// In the source.
  std::uint64_t rows = 0;
  /// The names of the key's columns.
  std::vector<std::string> key;

  /// The target lacks the whole table.
  bool is_absent = false;
  std::vector<WrongColumn> wrong_columns;
  Rows missing;
  Rows extra;
  Rows different;
  std::set<std::string> different_columns;

  Status status() const;
};

/// The worst of them.
Status status_of(std::span<const Result> results);

int exit_status(Status status);

/// What a cutover that has succeeded tells the user.
struct Handover {
  std::size_t tables = 0;
  /// Empty if the tables were not compared.
  std::span<const Result> results;
  /// The names of what only the source has, by its kind.
  std::map<std::string, std::vector<std::string>> lacking;
  /// The SQL that removes the feed's traces.
  std::string source_removal;
  std::string target_removal;
};

std::string as_text(const Handover& handover);
Json as_json(const Handover& handover);

/// Some lines for each table, and one for all.
std::string as_text(std::span<const Result> results);

/// The members `status`, `rows` and `tables`.
Json as_json(std::span<const Result> results);

}  // namespace walcat::verify
