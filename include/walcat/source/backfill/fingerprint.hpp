#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "walcat/change/moment.hpp"
#include "walcat/change/table.hpp"

namespace walcat::source::backfill {

/// A table's name as the output has it, in UTF-8. A consumer knows a table by nothing else.
using Name = change::QualifiedName;

/// A table itself, or one of its partitions at any level.
struct Member {
  /// Changes with TRUNCATE and with any rewrite; 0 if it is partitioned.
  change::Oid file = 0;
  change::Xid attached_by = 0;
  /// It is a partition whose file had no pages.
  bool is_empty = false;

  bool operator==(const Member&) const = default;
};

/// What a table was like at a scan, as far as that shows whether DDL has since changed its rows.
struct Fingerprint {
  /// A column that the output has.
  struct Column {
    std::int16_t number = 0;
    std::string name;  ///< In UTF-8.
    change::Oid type = 0;
    change::Xid changed_by = 0;
    /// Of the fields and of the enum labels up to `last_label` that its values can hold.
    std::uint32_t type_crc = 0;
    change::Oid last_label = 0;
    /// In UTF-8, if it is an enum or a domain over one.
    std::set<std::string> labels;

    bool operator==(const Column&) const = default;
  };

  change::Oid oid = 0;
  std::vector<Column> columns;
  /// The highest number of any column, even a hidden or dropped one.
  std::int16_t last_column = 0;
  std::map<change::Oid, Member> members;
  /// Each way in which a publication has the table. One that was taken away does not come back.
  std::set<std::string> memberships;
  bool has_row_filter = false;
  /// The numbers of the columns of the `key` that the output has.
  std::set<std::int16_t> key_columns;
  /// Tells the order of the chunks; empty if the table has no usable key.
  std::string key;

  bool operator==(const Fingerprint&) const = default;
};

/// Something that the stream has shown of a table, and that its fingerprint does not. A scan
/// alone would miss DDL that is undone before it looks.
struct Observation {
  enum class Kind : std::uint8_t {
    table,           ///< The table of this OID has had the name.
    partition,       ///< The partition of this OID has had a change.
    column,          ///< A change has had this column.
    label,           ///< The column has had this value of an enum.
    missing_values,  ///< An insert has come without some large values.
  };

  Kind kind = Kind::table;
  change::Oid oid = 0;
  // In UTF-8.
  std::string column;
  std::string label;

  auto operator<=>(const Observation&) const = default;
};

/// Each observation, with the last transaction that has shown it.
using Observations = std::map<Observation, change::Xid>;

/// As the output spells them.
namespace reason {

// For copying a table.
inline constexpr const char* is_new = "new";
inline constexpr const char* reload = "reload";
inline constexpr const char* stale = "stale";
inline constexpr const char* gap = "gap";
/// Only rows that have changed their keys are read. The output never has this reason.
inline constexpr const char* moved = "moved";

// For calling it stale.
inline constexpr const char* column_added = "column_added";
inline constexpr const char* column_changed = "column_changed";
inline constexpr const char* column_dropped = "column_dropped";
inline constexpr const char* column_renamed = "column_renamed";
inline constexpr const char* key_changed = "key_changed";
inline constexpr const char* rewritten = "rewritten";
inline constexpr const char* partition_attached = "partition_attached";
inline constexpr const char* partition_removed = "partition_removed";
inline constexpr const char* partition_truncated = "partition_truncated";
inline constexpr const char* publication_changed = "publication_changed";
inline constexpr const char* values_missing = "values_missing";
inline constexpr const char* dropped = "dropped";
inline constexpr const char* renamed = "renamed";
inline constexpr const char* unpublished = "unpublished";

}  // namespace reason

}  // namespace walcat::source::backfill
