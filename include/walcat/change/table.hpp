#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "walcat/base/text.hpp"
#include "walcat/catalog/relation.hpp"
#include "walcat/value/type.hpp"

// Names are in UTF-8.
namespace walcat::change {

using catalog::QualifiedName;
using catalog::Xid;
using value::Oid;

class ColumnMask;

struct Column {
  std::string name;
  std::string name_bytes;  ///< In the server's encoding.
  std::size_t index = 0;   ///< Its place in the table's columns.
  value::Type type;
  /// Only test_decoding tells this: "character varying", "public.mood[]".
  std::string type_in_sql;

  // Only pgoutput tells these.
  Oid type_oid = 0;
  std::int32_t type_modifier = -1;
  QualifiedName base_type;  ///< Empty for a built-in type.
  bool in_identity = false;

  // The annotator sets these.
  /// Points into the table's `relation`; null if the column is not known there.
  const catalog::Column* in_catalog = nullptr;
  bool in_primary_key = false;
  bool in_key = false;
  bool hidden = false;
  /// The column is hidden because of --exclude-column, and not merely left out of --column.
  bool excluded = false;
  /// Null unless the output has other values in place of the column's own.
  std::shared_ptr<const ColumnMask> mask;
  /// Null unless the output shows the inside of values of user-defined types.
  std::shared_ptr<const value::Structure> structure;

  /// The attnum; 0 if it is not known.
  catalog::ColumnNumber number() const {
    return in_catalog != nullptr ? in_catalog->number : catalog::ColumnNumber{};
  }

  /// The stream's name for a type that the catalog no longer has. For a domain, names the base.
  std::string name_of_dropped_type() const {
    return base_type.schema == "pg_catalog" ? base_type.name
                                            : base_type.schema + "." + base_type.name;
  }
  /// As ColumnMask::id; 0 without a mask.
  std::uint32_t mask_id() const;
  /// The given default or generation expression, unless it may hold a value that the mask hides.
  std::string shown(std::string expression) const;

  bool has_own_type() const { return !base_type.name.empty() || contains(type_in_sql, "."); }
};

/// Returns a new value for `Table::serial`. Any thread may call this.
std::uint64_t new_serial();

/// A table as the stream describes it, and what the catalog and the options add to that. It is
/// never changed once a change has pointed at it.
struct Table {
  QualifiedName name;
  QualifiedName name_bytes;  ///< In the server's encoding.
  std::vector<Column> columns;
  /// False if the columns come from a row that may lack some, as that of a DELETE does.
  bool has_all_columns = true;

  // Only pgoutput tells these.
  Oid oid = 0;
  bool full_identity = false;
  bool default_identity = false;

  /// Identifies this description and its annotations within the process. It is never 0.
  std::uint64_t serial = new_serial();

  /// The catalog::stamp_of at the read of the catalog that the backfill has judged, or else 0. A
  /// later read may have DDL that nobody has acted on yet.
  std::uint32_t stamp = 0;

  // The annotator sets these.
  /// The catalog's closest version of this table; null if there is none.
  std::shared_ptr<const catalog::Relation> relation;
  /// Each column's `in_catalog` is certain to be that column.
  bool has_column_numbers = false;
  bool is_wanted = true;
  bool hides_columns = false;
  bool masks_columns = false;
  /// The columns that are `in_key` identify a row.
  bool has_key = false;
  /// The key comes from --key.
  bool key_is_vouched = false;
  /// The replica identity covers the key, so an update without an old row has not changed the key.
  bool logs_key = false;
  /// An update or a delete has all of the old row.
  bool logs_whole_rows = false;

  /// Whether a consumer can tell which row an update or a delete is for.
  bool identifies_rows() const { return (has_key && logs_key) || shows_old_rows(); }
  bool shows_old_rows() const {
    return logs_whole_rows && !(hides_columns && std::ranges::all_of(columns, &Column::hidden));
  }
};

/// What a decoder keeps for a table. The decoder makes a new one for each description.
struct Described {
  explicit Described(Table described) : table(std::make_shared<Table>(std::move(described))) {}

  std::shared_ptr<const Table> table;

  // Only the annotator uses these.
  /// The catalog's generation when the table was annotated; 0 if it is not annotated yet.
  std::uint64_t generation = 0;
  /// The annotator's transaction count when it last checked the generation.
  std::uint64_t round = 0;
  /// pgoutput describes a table again after any DDL on it. So the version that was found for the
  /// description's first change holds for the later ones.
  std::shared_ptr<const catalog::Relation> version;
  /// The annotations depend on catalog facts that can change without a new description.
  bool needs_each_look = false;
};

/// For messages: column "c" of table "schema.name".
std::string column_subject(const Table& table, const Column& column);

}  // namespace walcat::change
