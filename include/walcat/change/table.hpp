#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "walcat/base/text.hpp"
#include "walcat/change/moment.hpp"
#include "walcat/value/type.hpp"

// Names are in UTF-8.
namespace walcat::change {

using value::Oid;

struct QualifiedName {
  std::string schema;
  std::string name;

  auto operator<=>(const QualifiedName&) const = default;
};

struct Column {
  std::string name;
  std::string name_bytes;  ///< As the server has it.
  std::size_t index = 0;   ///< Its place in the table's columns.
  value::Type type;
  /// Only test_decoding tells this: "character varying", "public.mood[]".
  std::string type_in_sql;

  // Only pgoutput tells these.
  Oid type_oid = 0;
  std::int32_t type_modifier = -1;
  QualifiedName base_type;  ///< Unless the type is built in.
  bool in_identity = false;

  // The annotator sets these.
  /// In the catalog; 0 if it is not known.
  std::int16_t number = 0;
  bool in_primary_key = false;
  bool in_key = false;
  bool hidden = false;
  /// It is hidden because --exclude-column matches it.
  bool excluded = false;
  /// Null unless the output shows what is inside values of the user's own types.
  std::shared_ptr<const value::Structure> structure;

  /// An earlier description of the table had it excluded, under any name.
  bool was_excluded = false;

  /// What the stream says of a type that the catalog no longer has. For a domain that is its base.
  std::string name_of_dropped_type() const {
    return base_type.schema == "pg_catalog" ? base_type.name
                                            : base_type.schema + "." + base_type.name;
  }
  bool has_own_type() const { return !base_type.name.empty() || contains(type_in_sql, "."); }
};

/// What the annotator has found out about a table.
struct Annotation {
  bool wanted = true;

  /// How recent the schema cache has to be for the next change.
  enum class Recency : std::uint8_t {
    any,       ///< The stream would tell of anything that matters.
    recent,    ///< Read after the last sign of DDL, and not long ago.
    frequent,  ///< `covering` while changes come slowly, and otherwise `recent`.
    covering,  ///< Read after the change's commit.
  };

  /// What the annotation rests on, and so how long it holds.
  struct Basis {
    /// The annotator's counters when it last looked at the table.
    std::uint64_t round = 0;
    std::uint64_t ddl_signs = 0;
    std::uint64_t cache_generation = 0;
    Oid table = 0;  ///< The table's OID in the cache; 0 if the cache lacks the table.
    Recency recency = Recency::any;
    /// The cache knows of DDL that the stream has yet to pass.
    bool has_pending_ddl = false;
    bool has_composites = false;
  };

  Basis basis;
};

/// Any thread may call it.
std::uint64_t new_serial();

/// A table as the stream describes it. When that changes, the decoder makes a new one.
struct Table {
  QualifiedName name;
  QualifiedName name_bytes;  ///< As the server has it.
  std::vector<Column> columns;
  /// False if the columns come from a row that may lack some, as that of a DELETE does.
  bool has_all_columns = true;

  // Only pgoutput tells these.
  Oid oid = 0;
  bool full_identity = false;
  bool default_identity = false;

  /// Tells this description, as it is annotated, from all others in the process. It is never 0.
  std::uint64_t serial = new_serial();

  // The annotator sets these.
  bool has_key = false;
  /// Two rows can have one key for part of a transaction.
  bool key_is_deferrable = false;
  bool hides_columns = false;
  /// The table's OID in the schema cache, whatever the plugin is; 0 if that is not known.
  Oid catalog_oid = 0;
  /// As in Moment.
  Xid no_ddl_since = 0;
  std::optional<Annotation> annotation;

  /// Takes over which columns were excluded. That is all there is to go by if the catalog no longer
  /// has the table.
  void follow(const Table& earlier);
};

/// "schema.name"  in quotes, for messages.
std::string quoted(const QualifiedName& name);
/// The same for a column: column "c" of table "schema.name".
std::string column_subject(const Table& table, const Column& column);

}  // namespace walcat::change
