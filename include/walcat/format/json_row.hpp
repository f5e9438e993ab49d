#pragma once

#include <string>
#include <vector>

#include "walcat/change/change.hpp"
#include "walcat/format/json_value.hpp"

namespace walcat::format {

/// The members "schema" and "table", each after a comma.
std::string name_members(const change::QualifiedName& table);

/// Writes a table's rows as JSON objects. Unchanged values come from the old row, or are left out.
class JsonRows {
 public:
  enum class Part : std::uint8_t { all, key };

  explicit JsonRows(const change::Table& table);

  /// Appends null if there is no row.
  void append(std::string& out, Part part, const change::Row* row, const change::Row* old_row,
              ValueWriter& values) const;
  /// Appends the member "unchanged", if any value is left out.
  static void append_unchanged(std::string& out, const change::Change& change);
  /// Appends the member "base64", if conversion has damaged any name or value.
  void append_lost_bytes(std::string& out, const change::Change& change) const;

 private:
  /// For each column a comma, its name and a colon.
  std::vector<std::string> members_;
  /// The part of the member "base64" that has the original bytes of damaged names.
  std::string lost_names_;
};

/// The row that has the change's key; null if it has none.
inline const change::Row* keyed_row(const change::Change& change) {
  if (!has_key(change)) return nullptr;
  return change.new_row != nullptr ? change.new_row : change.old_row;
}

}  // namespace walcat::format
