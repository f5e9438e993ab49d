#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "walcat/catalog/catalog.hpp"

namespace walcat::catalog {

/// A table whose name appears in the output, with the partitions that are published through it.
struct Source {
  std::shared_ptr<const Relation> table;
  /// The partitions at all levels, each after its parent.
  std::vector<std::shared_ptr<const Relation>> partitions;
  /// The tables that `table` is a partition of, the nearest first.
  std::vector<std::shared_ptr<const Relation>> ancestors;
  /// The publications that send changes under the table's name. `all_publications` owns them.
  std::vector<const Publication*> publications;
  std::shared_ptr<const Publications> all_publications;

  /// The table, and then the partitions whose changes are streamed.
  std::vector<const Relation*> members() const;
};

/// The identity and version (xmin) of every catalog row on which the text of a table's rows
/// depends. While the fingerprint stays the same, only streamed changes alter that text.
struct Fingerprint {
  /// A column that the output has.
  struct Column {
    ColumnNumber number = 0;
    std::string name;
    Oid type = 0;
    Xid changed_by = 0;
    /// A CRC of the xmins of the type's fields, and of its enum labels up to the OID `last_label`.
    std::uint32_t type_crc = 0;
    Oid last_label = 0;
    /// Identifies the column's mask; 0 without one.
    std::uint32_t mask = 0;

    bool operator==(const Column&) const = default;
  };

  /// The table itself, or one of its partitions at any level. The fields are as in Relation.
  struct Member {
    Oid file = 0;
    Xid attached_by = 0;
    Oid toast = 0;

    bool operator==(const Member&) const = default;
  };

  Oid oid = 0;
  Xid named_by = 0;
  std::vector<Column> columns;
  /// The highest number of any column, even a hidden or dropped one.
  ColumnNumber last_column = 0;
  std::set<ColumnNumber> key_columns;
  std::map<Oid, Member> members;
  /// One string for each way in which a publication includes the table. The strings contain xmins,
  /// so a membership that is removed and added again gets a different one.
  std::set<std::string> memberships;
  bool has_row_filter = false;
  /// True if stored by release 0.2.0, which lacked `named_by` and `toast` and had other CRCs.
  bool is_thin = false;

  /// Null if the output does not have the column.
  const Column* column(ColumnNumber number) const;
  ColumnNumber last_shown() const {
    return columns.empty() ? ColumnNumber{} : columns.back().number;
  }
  bool is_partitioned() const { return members.at(oid).file == 0; }

  bool operator==(const Fingerprint&) const = default;
};

/// `shown` are the columns that the output has, each with its Column::mask.
Fingerprint fingerprint_of(const Source& source, const std::map<ColumnNumber, std::uint32_t>& shown,
                           std::set<ColumnNumber> key_columns, const Catalog& catalog);

/// Fills in what a fingerprint from release 0.2.0 lacks. The values come from `now`, where their
/// catalog rows have not been written since `horizon`.
Fingerprint completed(Fingerprint thin, const Fingerprint& now, Xid horizon,
                      const Catalog& catalog);

/// The catalog rows that shape the text of a type's values, including those of nested types.
class TypeRows {
 public:
  TypeRows(Oid type, const Catalog& catalog) { add(type, /*is_in_range=*/false, catalog); }

  /// The value for `Fingerprint::Column::type_crc`.
  std::uint32_t crc(Oid last_label) const;
  /// The highest OID of an enum label in the type; 0 if the type contains no enum.
  Oid last_label() const { return last_label_; }
  std::vector<std::string> labels_after(Oid last_label) const;
  bool is_written_within(Xid first, Xid end) const;
  /// Whether the text has the names of other objects, as that of a regclass does.
  bool names_objects() const { return names_objects_; }

 private:
  void add(Oid type, bool is_in_range, const Catalog& catalog);

  std::map<Oid, const Label*> labels_;
  Oid last_label_ = 0;
  /// The xmins of composite fields, and of labels in ranges, which `find_unknown_labels` skips.
  std::vector<Xid> writers_;
  bool names_objects_ = false;
};

/// Appends the enum labels in a value that its type lacks, or whose OID is above `last_label`.
void find_unknown_labels(std::string_view text, Oid type, Oid last_label, const Catalog& catalog,
                         std::vector<std::string>& found);

/// A number that changes with any DDL after which a table's changes may not fit its copy: DDL on
/// its files, partitions, key, types or publications. It is never 0.
std::uint32_t stamp_of(Oid table, const Catalog& catalog);

}  // namespace walcat::catalog
