#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "walcat/catalog/catalog.hpp"
#include "walcat/change/filter.hpp"
#include "walcat/change/table.hpp"

namespace walcat::change {

/// The names by which a pattern can match a table: the table's own and those of its ancestors, at
/// any time. A Lineage points into the catalog.
class Lineage {
 public:
  struct Entry {
    /// When the name held, relative to the change (or to today, for a copy). --table and --column
    /// match `then` and `later`, --exclude-table matches `then` and `earlier`, and --exclude-column
    /// and --mask match all three.
    enum class When : std::uint8_t { then, later, earlier };

    QualifiedName name;
    When when = When::then;
    catalog::Kin kin = catalog::Kin::own;
    /// False if the name may not have held at that time.
    bool is_sure = true;
    /// As in catalog::Alias.
    bool is_guess = false;
  };

  /// For a table as it is today.
  Lineage(const catalog::Relation& table, const catalog::Catalog& catalog);
  /// For a table that has this name in the stream. The calls below add what else is known.
  Lineage(const QualifiedName& name, const catalog::Catalog& catalog);

  /// Adds the names of a catalog table that the stream's table is or, without `is_sure`, may be.
  void add_table(const catalog::History& history, const catalog::Relation& version, bool is_sure);
  /// Adds the names of a table that may have been the parent.
  void add_possible_parent(const catalog::History& parent);
  /// Returns whether any entry was a guess.
  bool remove_guesses();

  const std::vector<Entry>& entries() const { return entries_; }

  // Each of these returns the most certain entry that a pattern matches, or null. If a column is
  // given, the patterns are column patterns.
  const Entry* selecting(const PatternSet& patterns, const std::string& column = {}) const;
  const Entry* excluding_table(const FilterSettings& filter) const;
  /// Returns an excluded table that may have been the parent (Kin::rival), unless `is_kept`.
  const Entry* excluded_rival(const FilterSettings& filter) const;
  /// `guard` is one of FilterSettings::column_guards.
  const Entry* guarding(const PatternSet& guard, const std::string& column) const;

  bool is_wanted(const FilterSettings& filter) const {
    return (filter.tables.empty() || selecting(filter.tables) != nullptr) &&
           excluding_table(filter) == nullptr;
  }
  bool allows(const FilterSettings& filter, const std::string& column) const {
    return filter.columns.empty() || selecting(filter.columns, column) != nullptr;
  }

  /// Whether --keep-column matches the column, and the guard does not match the names of the time.
  bool keeps(const FilterSettings& filter, const PatternSet& guard,
             const std::string& column) const;

  /// Adds to each column's set of names the names that the column has had in the ancestors.
  void add_inherited_names(std::vector<std::set<std::string>>& columns) const;
  /// Every name that the column has had, in this table or in an ancestor.
  std::set<std::string> names_of(const catalog::Column& column) const;
  bool hides(const FilterSettings& filter, const catalog::Column& column) const;
  /// Null if the column has none.
  const Mask* mask_of(const FilterSettings& filter, const catalog::Column& column) const;
  /// The columns that a column is generated from, or has been.
  std::vector<const catalog::Column*> inputs_of(const catalog::Column& column) const;
  /// Whether one of those has a mask.
  bool derives_from_mask(const FilterSettings& filter, const catalog::Column& column) const;

 private:
  void add_names(const catalog::History& history, const catalog::Relation& version,
                 const Entry& how);
  void add_parents(const catalog::Relation& table, const Entry& how);
  void add_ancestor(const catalog::History& history, Entry how);
  void add_successors(const catalog::Relation& ancestor, const Entry& how);
  const Entry* find(const PatternSet& patterns, const std::string& column,
                    bool (*counts)(const Entry&)) const;
  bool is_guarded(const FilterSettings& filter, const PatternSet& guard,
                  const catalog::Column& column) const;
  /// Whether --keep-table matches the table or its parent, or --table names it without wildcards.
  bool is_kept(const FilterSettings& filter) const;
  bool is_past(Xid writer) const { return is_today_ || catalog_->is_past(writer); }
  bool has_past_name(const catalog::Relation& table) const {
    return is_today_ || catalog_->has_past_name(table);
  }

  const catalog::Catalog* catalog_;
  bool is_today_ = false;
  /// The history from the last call of `add_table`.
  const catalog::History* history_ = nullptr;
  /// The first entry is the table's own name.
  std::vector<Entry> entries_;
  std::vector<const catalog::History*> ancestors_;
};

/// Throws `refused` if the filter excludes a partition, or excludes or masks its column, but not
/// the root or the root's column. The server does not say which partition a change under the root's
/// name is from.
void require_same_filter(const catalog::Relation& partition, Lineage of_partition,
                         const catalog::Relation& root, const FilterSettings& filter,
                         const catalog::Catalog& catalog);
/// Calls `require_same_filter` for all partitions that the root has today.
void require_same_filters(const catalog::Relation& root, const FilterSettings& filter,
                          const catalog::Catalog& catalog);

}  // namespace walcat::change
