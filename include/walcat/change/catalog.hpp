#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "walcat/base/clock.hpp"
#include "walcat/base/poller.hpp"
#include "walcat/change/change.hpp"
#include "walcat/change/moment.hpp"
#include "walcat/change/table.hpp"

// What the database says now, which may be long after a change was made. Text is in UTF-8.
namespace walcat::change {

/// The numbers of a key's columns.
using KeyColumns = std::vector<std::int16_t>;

struct CatalogColumn {
  std::int16_t number = 0;
  std::string name;
  std::string name_bytes;  ///< As the server has it, for SQL.
  Oid type_oid = 0;
  std::int32_t type_modifier = -1;
  bool dropped = false;
  bool not_null = false;
  bool in_identity = false;
  /// As pg_attribute.attgenerated.
  char generated = '\0';
  /// The transaction that last added, altered or dropped it; 0 if it is as CREATE TABLE made it.
  Xid changed_by = 0;
  std::string default_value;  ///< Empty if there is none.

  bool operator==(const CatalogColumn&) const = default;
};

/// What filters and keys go by. Each fact comes with the last transaction that may have changed it,
/// which is 0 if it is as CREATE TABLE made it.
struct Definition {
  QualifiedName name;
  Xid named_by = 0;
  Oid parent = 0;  ///< Of a partition.
  Xid placed_by = 0;
  KeyColumns primary_key;
  bool key_is_deferrable = false;
  Xid keyed_by = 0;

  bool operator==(const Definition&) const = default;
};

struct CatalogTable {
  Oid oid = 0;
  Xid created_by = 0;
  /// The transaction that last wrote its schema's row, by a rename or a GRANT; 0 if that came
  /// first.
  Xid schema_changed_by = 0;
  bool partitioned = false;
  /// Other tables inherit from it, or did until its last ANALYZE. Partitions do not count.
  bool has_children = false;
  /// As pg_class.relreplident.
  char identity = 'd';
  /// A publication sends only some of its columns.
  bool has_column_list = false;
  Definition definition;
  /// The tables that it directly inherits from without being a partition.
  std::set<Oid> bases;
  /// In the order of their numbers.
  std::vector<CatalogColumn> columns;
};

struct TypeName {
  Oid oid = 0;
  std::string in_sql;      ///< "character varying(20)"
  std::string in_catalog;  ///< "varchar"

  bool operator==(const TypeName&) const = default;
};

/// A type and its modifier.
using TypeKey = std::pair<Oid, std::int32_t>;

struct CatalogType {
  /// What to_jsonb() does with a type that has a cast to json.
  enum class JsonCast : std::uint8_t { none, hstore, other };

  TypeName own;
  std::string schema;
  std::string without_modifier;  ///< As test_decoding names it.
  std::optional<TypeName> base;  ///< Of a domain.
  std::int32_t base_modifier = -1;
  bool not_null = false;
  Oid element = 0;       ///< Of an array.
  char delimiter = ',';  ///< Between values of this type in an array.
  bool is_composite = false;
  std::vector<CatalogColumn> fields;
  JsonCast json_cast = JsonCast::none;
  bool is_enum = false;
  std::vector<std::string> labels;  ///< In the order in which they were made.
  /// Of money: how many digits the server's locale puts after the point.
  std::size_t money_digits = 0;

  bool operator==(const CatalogType&) const = default;
};

/// Of a table without a primary key: among its unique indexes on plain columns, the one that it is
/// clustered on, or else the first by name.
struct UniqueKey {
  KeyColumns columns;
  /// 0 if the table was created with it.
  Xid made_by = 0;
  /// It has a condition or is invalid, so two rows can have one key.
  bool is_partial = false;
  /// The end of WAL when the schema cache first saw it.
  Lsn seen_at;

  bool operator==(const UniqueKey&) const = default;
};

/// What an output needs of the catalog besides names, partitions and keys.
struct CatalogNeeds {
  bool types = false;
  bool defaults = false;
  bool origins = false;
  bool unique_keys = false;
  /// The defaults in the styles of standard_styles(), and not in the user's.
  bool standard_styles = false;
};

/// Time zones change their offset on the quarter hour.
using QuarterHours = std::chrono::duration<std::int64_t, std::ratio<900>>;

struct CatalogRequest {
  CatalogNeeds needs;
  /// Asks only for the tables that this transaction or a later one has changed; 0 for all.
  Xid since = 0;
  /// That of the last update.
  std::string digest;
  /// Types that no table may have any more.
  std::set<TypeKey> types;
  /// Asks for the offsets of the day that begins then.
  std::optional<QuarterHours> utc_offsets_from;
  /// A transaction whose commit an earlier update did not see.
  Xid awaited = 0;
};

/// The catalog at one instant.
struct CatalogUpdate {
  /// The end of WAL just afterwards.
  Lsn position;
  Time time;
  Visibility visibility;
  std::vector<CatalogTable> tables;
  /// Changes when a table or a primary key comes or goes.
  std::string digest;
  /// Every table, and whether it has a primary key. Nothing if the digest is the request's.
  std::optional<std::map<Oid, bool>> all_tables;
  std::map<TypeKey, CatalogType> types;
  std::map<std::string, std::uint32_t> origins;
  /// Of all tables, whatever the request's `since` is.
  std::map<Oid, UniqueKey> unique_keys;
  /// Of the time zone that our sessions get.
  std::map<QuarterHours, std::chrono::seconds> utc_offsets;
  /// The awaited commit is still not visible, but has changed no table's definition.
  bool awaited_has_no_ddl = false;
  /// How long the server worked on it.
  Duration cost{};
};

/// Reads the catalog in the background, one request at a time. No call blocks.
class CatalogReader {
 public:
  CatalogReader() = default;
  CatalogReader(const CatalogReader&) = delete;
  CatalogReader& operator=(const CatalogReader&) = delete;
  virtual ~CatalogReader() = default;

  virtual void ask(const CatalogRequest& request) = 0;
  /// The answer, once it has come. Throws if the request has failed.
  virtual std::optional<CatalogUpdate> take() = 0;
  /// Fires when the answer has come.
  virtual Watch watch() const = 0;
};

}  // namespace walcat::change
