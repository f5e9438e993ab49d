#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "walcat/catalog/fingerprint.hpp"

// Between two looks at the catalog, any DDL may have been run and undone. So a copy of a table is
// stale unless each difference between the two fingerprints is proved harmless, whatever came in
// between. A verdict is one of the reasons below, or empty if the copy is still valid.
namespace walcat::catalog {

/// The reasons why a copy is stale, as the output spells them.
namespace reason {
inline constexpr const char* column_added = "column_added";
inline constexpr const char* column_changed = "column_changed";
inline constexpr const char* column_dropped = "column_dropped";
inline constexpr const char* column_renamed = "column_renamed";
inline constexpr const char* key_changed = "key_changed";
inline constexpr const char* mask_changed = "mask_changed";
inline constexpr const char* rewritten = "rewritten";
inline constexpr const char* partition_attached = "partition_attached";
inline constexpr const char* partition_removed = "partition_removed";
inline constexpr const char* partition_truncated = "partition_truncated";
inline constexpr const char* publication_changed = "publication_changed";
inline constexpr const char* values_missing = "values_missing";
inline constexpr const char* dropped = "dropped";
inline constexpr const char* renamed = "renamed";
inline constexpr const char* unpublished = "unpublished";
inline constexpr const char* unobserved = "unobserved";
}  // namespace reason

/// Something seen in a table's changes or rows that the table's fingerprint does not explain. The
/// next look at the catalog has to explain it, or the copy is stale.
struct Sighting {
  enum class Kind : std::uint8_t {
    table,      ///< Table `oid` has appeared under this table's name.
    partition,  ///< Partition `oid` has had a change.
    column,     ///< A new column has appeared, with the name `text` and the type `oid`.
    value,      ///< A new column of a user-defined type has had a value.
    label,      ///< A column has had the unknown enum label `text`.
    stale,      ///< The copy is stale whatever a later look shows. `text` is the reason.
    birth,      ///< Partition `oid` was changed by a transaction that may have created it.
  };

  Kind kind = Kind::table;
  Oid oid = 0;
  /// The column's index in the output, or its number if the output follows DDL. For a `birth`, a
  /// number of changes: the transaction's count goes to one of its new partitions, and only the sum
  /// matters.
  std::size_t place = 0;
  std::string text;

  auto operator<=>(const Sighting&) const = default;
};

/// A column as the output has had it.
struct ShownColumn {
  std::string_view name;
  Oid type = 0;
  bool in_key = false;
  /// As in Fingerprint::Column.
  std::uint32_t mask = 0;
};

/// Whether the two types have the same text for the same stored value.
bool prints_alike(Oid a, Oid b);

/// Returns the ways in which the stream's description of a table differs from the fingerprint.
std::vector<Sighting> sightings_of(const std::vector<ShownColumn>& description,
                                   const Fingerprint& fingerprint);

/// How much of the stream since the earlier look has been searched for sightings.
enum class Observed : std::uint8_t { all, only_partitions, nothing };

struct Evidence {
  /// The output follows DDL by itself: it drops and renames columns, gives a new column's default
  /// to the older rows, and deletes the rows of a removed partition.
  bool follows_ddl = false;

  // From the catalog at the later look. Columns are identified by attnum.
  std::set<ColumnNumber> with_missing_value;
  /// The columns whose type has had a composite field or an existing enum label written since.
  std::set<ColumnNumber> of_altered_type;
  std::map<ColumnNumber, std::vector<std::string>> new_labels;
  /// The partitions that were created as partitions of the table, and not attached later.
  std::set<Oid> born_members;
  bool is_partition = false;
  /// Some publication has publish_via_partition_root.
  bool has_roots = false;

  // From the stream.
  /// False for server 10.
  bool streams_truncates = true;
  Observed observed = Observed::all;
  /// The sightings from before the later look.
  std::vector<Sighting> sightings;
  /// The members (table or partitions) that were empty at an earlier look, and had no change since.
  std::set<Oid> blank_members;
  /// The partitions that have had a change, whenever that was.
  std::set<Oid> written_members;
  /// The partitions with a `birth` sighting, each with its number of changes.
  std::map<Oid, std::size_t> births;

  // From queries after the later look. A query that fails adds no evidence.
  std::set<Oid> empty_members;
  /// The members with a row that is older than the earlier look and is null in all new columns.
  std::set<Oid> members_with_old_row;
  /// The partitions in `births` have as many rows from their creating transactions as changes.
  bool has_all_birth_rows = false;
};

/// Collects the evidence that comes from the catalog. `before` must reflect the DDL of all
/// transactions before `horizon`.
Evidence catalog_evidence(const Fingerprint& before, const Source& source, Xid horizon,
                          const Catalog& catalog);

/// Returns a reason if unchanged rows would have another text or key today, or if the stream may
/// have left rows out or has sent some in another form. Otherwise the result is empty.
std::string_view stale_by_description(const Fingerprint& before, const Fingerprint& now,
                                      const Evidence& evidence);

/// The partitions that the table no longer has, except for those known to have had no rows.
std::vector<Oid> removed_members(const Fingerprint& before, const Fingerprint& now,
                                 const Evidence& evidence);

/// The members (the table or its partitions) whose rows may have changed without the stream, each
/// with a reason. Only a comparison of the rows themselves can show that the copy is still valid.
std::map<Oid, std::string_view> stale_members(const Fingerprint& before, const Fingerprint& now,
                                              const Evidence& evidence);

}  // namespace walcat::catalog
