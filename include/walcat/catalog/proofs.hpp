#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "walcat/catalog/fingerprint.hpp"

// Between two looks, any DDL may have happened and been undone. So a copy of a table is stale
// unless each difference between its two fingerprints has a proof that holds whatever came in
// between. A verdict is one of the reasons below, or empty.
namespace walcat::catalog {

/// As the output spells them.
namespace reason {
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
inline constexpr const char* unobserved = "unobserved";
}  // namespace reason

/// Something that the output has had of a table, and that its fingerprint does not explain.
struct Sighting {
  enum class Kind : std::uint8_t {
    table,      ///< The table of this OID has had the name.
    partition,  ///< The partition of this OID has had a change.
    column,     ///< A column after the last has had this name, and the type of this OID.
    value,      ///< Such a column has had a value, and its type is one of the user's.
    label,      ///< A column has had this label of an enum.
    stale,      ///< No later look can make up for it. The text is the reason.
    birth,      ///< The partition of this OID has had a change in what may have created it.
  };

  Kind kind = Kind::table;
  Oid oid = 0;
  /// Among the columns that the output has. For a birth, a share of that transaction's changes.
  std::size_t place = 0;
  std::string text;

  auto operator<=>(const Sighting&) const = default;
};

/// A column as the output has had it.
struct ShownColumn {
  std::string_view name;
  Oid type = 0;
  bool in_key = false;
};

/// What a description of the fingerprint's table has to be remembered for.
std::vector<Sighting> sightings_of(const std::vector<ShownColumn>& description,
                                   const Fingerprint& fingerprint);

/// How much of the stream since the earlier look has been searched for sightings.
enum class Observed : std::uint8_t { all, only_partitions, nothing };

struct Evidence {
  // From the catalog at the later look. Columns go by their numbers.
  std::set<ColumnNumber> with_missing_value;
  /// A field, or a label that the earlier look has shown, has been written since.
  std::set<ColumnNumber> of_altered_type;
  std::map<ColumnNumber, std::vector<std::string>> new_labels;
  /// The partitions that have been below the table since their creation.
  std::set<Oid> born_members;
  bool is_partition = false;
  /// Some publication sends partitions under their root's name.
  bool has_roots = false;

  // From the stream.
  Observed observed = Observed::all;
  /// Those from before the later look.
  std::vector<Sighting> sightings;
  /// The members that had no page at an earlier look, and have had no change since.
  std::set<Oid> blank_members;
  /// The partitions that have had a change, whenever that was.
  std::set<Oid> written_members;
  /// The partitions that have had a birth, each with its share of the changes.
  std::map<Oid, std::size_t> births;

  // From queries after the later look. One that has failed leaves its part out.
  std::set<Oid> empty_members;
  /// The members that have a row which is older than the earlier look, and null in all new columns.
  std::set<Oid> members_with_old_row;
  /// Those partitions have a row from their creation for each of those changes.
  bool has_all_birth_rows = false;
};

/// The part of the evidence that the catalog has. All DDL before `horizon` is in `before`.
Evidence catalog_evidence(const Fingerprint& before, const Source& source, Xid horizon,
                          const Catalog& catalog);

/// Whether the rows that the stream has left alone would have another text or key today, or the
/// stream may have left rows out, or has sent some in another form.
std::string_view stale_by_description(const Fingerprint& before, const Fingerprint& now,
                                      const Evidence& evidence);

/// The members that may have gained, lost or altered rows without the stream. Only a comparison of
/// the rows themselves can clear them.
std::map<Oid, std::string_view> stale_members(const Fingerprint& before, const Fingerprint& now,
                                              const Evidence& evidence);

}  // namespace walcat::catalog
