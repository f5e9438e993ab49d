#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "walcat/catalog/catalog.hpp"

namespace walcat::catalog {

/// A table under whose name rows go out.
struct Source {
  std::shared_ptr<const Relation> table;
  /// At all levels, each after its parent.
  std::vector<std::shared_ptr<const Relation>> partitions;
  /// The tables that it is a partition of, the nearest first.
  std::vector<std::shared_ptr<const Relation>> ancestors;
  /// Those that send changes under its name. `all_publications` keeps them alive.
  std::vector<const Publication*> publications;
  std::shared_ptr<const Publications> all_publications;

  /// The table, and then the partitions whose changes are streamed.
  std::vector<const Relation*> members() const;
};

/// The identity and the version of every row of the catalog on which the text of a table's rows
/// depends. While it stays the same, only the stream's changes alter that text.
struct Fingerprint {
  /// A column that the output has.
  struct Column {
    ColumnNumber number = 0;
    std::string name;
    Oid type = 0;
    Xid changed_by = 0;
    /// Of the fields, and of the enum labels up to `last_label`, that its values can hold.
    std::uint32_t type_crc = 0;
    Oid last_label = 0;

    bool operator==(const Column&) const = default;
  };

  /// The table itself, or one of its partitions at any level. The members are as in Relation.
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
  /// Each way in which a publication has the table. One that was taken away does not come back.
  std::set<std::string> memberships;
  bool has_row_filter = false;
  /// Release 0.2.0 has stored it, which knew of no `named_by` or `toast`, and had other CRCs.
  bool is_thin = false;

  /// Null if the output does not have it.
  const Column* column(ColumnNumber number) const;
  bool is_partitioned() const { return members.at(oid).file == 0; }

  bool operator==(const Fingerprint&) const = default;
};

/// `shown` are the columns that the output has.
Fingerprint fingerprint_of(const Source& source, const std::vector<ColumnNumber>& shown,
                           std::set<ColumnNumber> key_columns, const Catalog& catalog);

/// Fills a thin fingerprint in from the present one, where the catalog has not been written since
/// `horizon`.
Fingerprint completed(Fingerprint thin, const Fingerprint& now, Xid horizon,
                      const Catalog& catalog);

/// The rows of the catalog that shape the text of a type's values, all the way down.
class TypeRows {
 public:
  TypeRows(Oid type, const Catalog& catalog) { add(type, /*is_in_range=*/false, catalog); }

  /// As in Fingerprint::Column.
  std::uint32_t crc(Oid last_label) const;
  /// 0 if the type has no enum in it.
  Oid last_label() const { return last_label_; }
  std::vector<std::string> labels_after(Oid last_label) const;
  bool is_written_within(Xid first, Xid end) const;
  /// Whether the text has the names of other objects, as that of a regclass does.
  bool names_objects() const { return names_objects_; }

 private:
  void add(Oid type, bool is_in_range, const Catalog& catalog);

  std::map<Oid, const Label*> labels_;
  Oid last_label_ = 0;
  /// Of the fields, and of the labels in ranges, which `find_unknown_labels` does not look into.
  std::vector<Xid> writers_;
  bool names_objects_ = false;
};

/// Adds the enum labels in a value that are none of those up to `last_label`.
void find_unknown_labels(std::string_view text, Oid type, Oid last_label, const Catalog& catalog,
                         std::vector<std::string>& found);

}  // namespace walcat::catalog
