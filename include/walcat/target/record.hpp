#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "walcat/target/definition.hpp"
#include "walcat/target/partitions.hpp"

namespace walcat::target {

/// What a target stores of a table that the feed writes. It is committed with the table's rows.
struct TableRecord {
  enum class State : std::uint8_t {
    copying,  ///< The first copy is going into the table.
    copied,
    stale,  ///< The table keeps its old rows until a new copy replaces them.
    kept,   ///< The table has left the feed.
  };

  State state = State::copying;
  /// Why it is stale or kept.
  std::string reason;
  /// The source's definition as the table has last followed it.
  std::shared_ptr<const Definition> table;
  /// Set while a new copy is going into a side table, which has this definition.
  std::shared_ptr<const Definition> side;
  /// The stream has not changed the table since its copy began, so each copied row is a new one.
  bool is_undisturbed = false;
  /// Null unless the source's table is partitioned.
  std::shared_ptr<const Partitions> partitions;
  /// For a table that is kept: as from Database::identity_of, and from Database::moment at the end
  /// of that batch.
  std::uint64_t identity = 0;
  std::uint64_t kept_at = 0;
  /// The table may not be attached to the ancestors that its definition has.
  bool lacks_parent = false;
  /// DDL that gives the user's constraints back, and that the target has yet to accept.
  std::vector<std::string> owed;

  /// Whether the stream's changes go into the table.
  bool is_live() const { return state == State::copying || state == State::copied; }
};

std::shared_ptr<const Definition> shared(Definition table);
/// The same, under this OID and name.
std::shared_ptr<const Definition> identified(Definition table, Oid oid, const Name& name);

std::string_view name_of(TableRecord::State state);

/// The result is JSON in ASCII, which a database of any encoding can store.
std::string encode(const TableRecord& record);
/// Throws nlohmann::json::exception if the text is damaged.
TableRecord decode_record(std::string_view text);

/// The records of one feed, with a way back to how they were before a batch.
class TableRecords {
 public:
  const std::map<Name, TableRecord>& all() const { return records_; }
  /// Null if there is none. The result is valid until that name's record is removed.
  const TableRecord* find(const Name& name) const;
  const TableRecord* find(Oid table) const;

  /// Nothing removes the record.
  void set(const Name& name, std::optional<TableRecord> record);

  /// The names that have been set since `settle`, each with its record of that time.
  const std::map<Name, std::optional<TableRecord>>& changed() const { return changed_; }
  void settle() { changed_.clear(); }
  void undo();

 private:
  std::map<Name, TableRecord> records_;
  std::map<Oid, Name> names_;
  std::map<Name, std::optional<TableRecord>> changed_;
};

}  // namespace walcat::target
