#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "walcat/catalog/catalog.hpp"
#include "walcat/change/filter.hpp"
#include "walcat/change/table.hpp"

namespace walcat::change {

/// The names by which a pattern can mean a table: its own, and those of the tables above it, at any
/// time. It points into the catalog.
class Lineage {
 public:
  struct Entry {
    /// When the name held, compared with the change or with today. What selects goes by the names
    /// of then and later. What excludes a table goes by those of then and earlier, and what
    /// excludes a column by all.
    enum class When : std::uint8_t { then, later, earlier };

    QualifiedName name;
    When when = When::then;
    catalog::Kin kin = catalog::Kin::own;
    /// False if the name may not have held then.
    bool is_sure = true;
    /// As in Alias.
    bool is_guess = false;
  };

  /// Of a table as it is today.
  Lineage(const catalog::Relation& table, const catalog::Catalog& catalog);
  /// Of a table that the stream has given this name. The calls below add what else is known.
  Lineage(const QualifiedName& name, const catalog::Catalog& catalog);

  /// The stream's table is this version of the history's table, or if not `is_sure` may be.
  void add_table(const catalog::History& history, const catalog::Relation& version, bool is_sure);
  /// It may have been below this table.
  void add_possible_parent(const catalog::History& parent);
  /// Returns whether there were any.
  bool remove_guesses();

  const std::vector<Entry>& entries() const { return entries_; }

  // Each of these returns the surest entry that a pattern matches, or null. With a column, the
  // patterns are for columns.
  const Entry* selecting(const PatternSet& patterns, const std::string& column = {}) const;
  const Entry* excluding_table(const FilterSettings& filter) const;
  /// Of a table that is not excluded: a rival that is, unless the table is kept.
  const Entry* excluded_rival(const FilterSettings& filter) const;
  const Entry* excluding_column(const FilterSettings& filter, const std::string& column) const;

  bool is_wanted(const FilterSettings& filter) const {
    return (filter.tables.empty() || selecting(filter.tables) != nullptr) &&
           excluding_table(filter) == nullptr;
  }
  bool allows(const FilterSettings& filter, const std::string& column) const {
    return filter.columns.empty() || selecting(filter.columns, column) != nullptr;
  }

  /// Whether --keep-column has it, and no pattern excludes it by the names of its time.
  bool keeps(const FilterSettings& filter, const std::string& column) const;

  /// Adds to the names of each of the table's columns those that it has had in the tables above.
  void add_inherited_names(std::vector<std::set<std::string>>& columns) const;
  /// Every name that the column has had, here or above.
  std::set<std::string> names_of(const catalog::Column& column) const;
  bool hides(const FilterSettings& filter, const catalog::Column& column) const;

 private:
  void add_names(const catalog::History& history, const catalog::Relation& version,
                 const Entry& how);
  void add_parents(const catalog::Relation& table, const Entry& how);
  void add_ancestor(const catalog::History& history, Entry how);
  void add_successors(const catalog::Relation& ancestor, const Entry& how);
  const Entry* find(const PatternSet& patterns, const std::string& column,
                    bool (*counts)(const Entry&)) const;
  /// Whether --keep-table names it or its parent, or --table spells out its name.
  bool is_kept(const FilterSettings& filter) const;
  bool is_past(Xid writer) const { return is_today_ || catalog_->is_past(writer); }
  bool has_past_name(const catalog::Relation& table) const {
    return is_today_ || catalog_->has_past_name(table);
  }

  const catalog::Catalog* catalog_;
  bool is_today_ = false;
  /// The last that was added.
  const catalog::History* history_ = nullptr;
  /// The first is the table's own name.
  std::vector<Entry> entries_;
  std::vector<const catalog::History*> ancestors_;
};

/// Throws `refused` if the filter has to hide something of a partition that it shows of its root.
/// The server does not say which partition a change under the root's name is from.
void require_same_filter(const catalog::Relation& partition, Lineage of_partition,
                         const catalog::Relation& root, const FilterSettings& filter,
                         const catalog::Catalog& catalog);
/// The same, for all partitions that the root has today.
void require_same_filters(const catalog::Relation& root, const FilterSettings& filter,
                          const catalog::Catalog& catalog);

}  // namespace walcat::change
