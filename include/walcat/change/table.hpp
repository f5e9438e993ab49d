#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "walcat/base/clock.hpp"
#include "walcat/base/lsn.hpp"
#include "walcat/change/type.hpp"

// All names here are in the database's encoding.
namespace walcat::change {

struct QualifiedName {
  std::string schema;
  std::string name;

  bool operator==(const QualifiedName&) const = default;
};

struct Column {
  std::string name;
  std::size_t index = 0;  ///< Its place in the table's columns.
  Type type;

  // Only pgoutput tells these.
  Oid type_oid = 0;
  std::int32_t type_modifier = -1;
  QualifiedName base_type;  ///< Unless the type is built in.
  bool in_identity = false;

  // The annotator sets these.
  bool in_key = false;
  bool hidden = false;
};

/// What the annotator has found out about a table.
struct Annotation {
  bool wanted = true;
  bool has_key = false;
  /// Two rows can have one key for part of a transaction.
  bool key_is_deferrable = false;
  bool hides_columns = false;
  /// The catalog did not have the table.
  bool guessed = false;
  /// The catalog was read at this time, and at this end of WAL.
  Instant time;
  Lsn position;
};

/// A table as the stream describes it.
struct Table {
  QualifiedName name;
  std::deque<Column> columns;

  // Only pgoutput tells these.
  Oid oid = 0;
  bool full_identity = false;
  bool default_identity = false;
  /// Each new description of a table gets a new version.
  std::uint64_t version = 0;

  std::optional<Annotation> annotation;
};

}  // namespace walcat::change
