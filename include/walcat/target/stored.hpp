#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"
#include "walcat/target/database.hpp"

// What every kind of target keeps in its schema "walcat".
namespace walcat::target {

/// That of the schema's tables, and of the JSON in them.
inline constexpr int store_version = 1;

/// A feed's rows in those tables. Each text is JSON in ASCII.
struct StoredTexts {
  int version = 0;
  std::string point;
  std::vector<std::pair<std::string, std::string>> states;
  std::vector<std::string> records;
};

/// Throws `refused` if the texts are damaged or too new.
Database::Contents decode_contents(const StoredTexts& texts, const std::string& slot);

/// Another feed that writes a table.
struct Owner {
  std::string slot;
  bool is_running = false;
};

/// Whether a feed may take on a table that exists. A critical finding says that it may not.
pg::Findings find_prior_claims(const Name& table, const std::optional<Owner>& owner, bool has_rows,
                               bool replaces_rows);

/// For a feed that has a record of the table: a warning if it has to be copied again.
pg::Findings find_due_copy(const Name& table, const TableRecord& record, bool is_lost);

/// For a table that gets a new copy, and has values in columns that only the target has.
Error own_values_error(const Name& table);
/// For a new column of the source's, whose name the target has used for values of its own.
Error taken_name_error(const Name& table, const std::string& column);

/// For work outside a batch, where nothing is tried again.
template <typename Work>
auto without_retry(Work work) {
  try {
    return work();
  } catch (const Refusal& refusal) {
    throw Error{ErrorKind::refused, "could not read the target: " + printable(refusal.what())};
  }
}

}  // namespace walcat::target
