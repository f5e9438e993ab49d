#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "walcat/catalog/data_type.hpp"
#include "walcat/catalog/history.hpp"
#include "walcat/catalog/publication.hpp"

namespace walcat::catalog {

/// What one read of the catalog (a "look") has found changed since the previous look.
struct Update {
  Look look;
  /// True for a connection's first look, which reads all tables. Any table not listed is gone.
  bool is_whole = false;
  std::vector<Relation> tables;
  std::vector<Oid> dropped_tables;
  std::map<TypeKey, DataType> types;
  std::vector<TypeKey> dropped_types;
  std::optional<Publications> publications;
  /// The inputs of EntryLedger::advance. `entries` is set only together with `publications`.
  std::vector<Oid> entries;
  std::uint64_t deleted_entries = 0;
};

/// The tables, types and publications as the last look (a read of the system catalogs) has shown
/// them. Older versions are kept for as long as the stream can bring a change that needs them.
///
/// The catalog shows today, and the stream shows the past. DDL is "past" if it is known to have
/// committed before the stream's position: the stream has passed a look that showed the DDL, or has
/// brought its commit, or the DDL is older than the slot's catalog_xmin. Any other DDL may have
/// come later.
class Catalog {
 public:
  /// Called for a table when its history changes, or an ancestor's history, or perhaps its types.
  using Listener = std::function<void(Oid)>;

  // Updating.

  /// Invalidates pointers into the catalog, as `move_to` does.
  void apply(Update update);
  void clear();
  /// Adds a history that an earlier run has stored. Call this before the first `apply`.
  void restore(History history);
  /// Records that all transactions before `xid` ended before the stream's position.
  void settle(Xid xid);
  /// The stream has reached this transaction or, if the xid is 0, a position between transactions.
  void move_to(const Moment& moment);
  void note_commit(Xid xid);

  // The stream can show names that no look has.
  void add_alias(Oid table, Alias alias);
  void add_column_alias(Oid table, ColumnNumber column, const std::string& name);
  /// Records that the table was, or may have been, a partition or a child of `parent`. The new
  /// aliases take their other fields from `how`, whose name is ignored.
  void add_former_parent(Oid table, const History& parent, const Alias& how);
  /// Records the stream's description of a dropped table. An OID of 0 is replaced by an unused one.
  void describe_gone(Relation table, decltype(History::column_aliases) column_aliases);

  /// A null listener removes the current one.
  void set_listener(Listener listener) { listener_ = std::move(listener); }
  /// The tables whose histories have changed or been pruned since the last call.
  std::set<Oid> take_changed() { return std::exchange(changed_, {}); }
  /// Changes whenever any accessor's result may have changed, so that callers can cache results.
  std::uint64_t generation() const { return generation_; }

  // As of the last look. A pointer is null if there is no such object.

  /// The position is 0/0 before the first look.
  const Look& last_look() const { return last_look_; }
  const std::map<Oid, History>& histories() const { return histories_; }
  const History* history(Oid oid) const;
  /// The histories of all tables that have ever had this name.
  std::vector<const History*> histories(const QualifiedName& name) const;
  /// The histories of the tables that have, or had, partitions or children.
  std::vector<const History*> parents() const;

  std::shared_ptr<const Relation> table(Oid oid) const;
  Ancestry ancestry(const Relation& table) const;
  /// The partitions at all levels, each after its parent.
  std::vector<std::shared_ptr<const Relation>> partitions_of(Oid oid) const;

  /// A dropped type is kept until the stream has passed the look that found it missing.
  const DataType* type(Oid oid, std::int32_t modifier = -1) const;
  const DataType* type(const std::string& without_modifier) const;
  /// Whether a look has either described the type or found it missing.
  bool knows(const TypeKey& type) const { return types_.contains(type); }

  const std::shared_ptr<const Publications>& publications() const { return publications_; }

  bool advance(EntryLedger& ledger) const { return ledger.advance(deleted_entries_, entries_); }

  // As of the stream's position.
  /// Whether the stream has passed the last look that found anything changed.
  bool is_at_stream() const { return last_change_ <= stream_; }

  /// Whether `writer`, the xmin of a catalog row, is known to have committed before that position.
  bool is_past(Xid writer) const;
  bool has_past_name(const Relation& table) const {
    return is_past(table.named_by) && is_past(table.schema_named_by);
  }
  /// How many columns, dropped ones included, the table is known to have had by that position.
  std::size_t columns_by_now(const History& history) const {
    const auto& [table, seen_at] = history.versions.front();
    return seen_at <= stream_ ? table->columns.size() : 0;
  }
  /// The table as shown by the first look after the stream's position; null if it was gone by that
  /// look. Each fact whose writer `is_past` also held at the stream's position.
  std::shared_ptr<const Relation> version_at_stream(const History& history) const;
  /// The same, but for a table that was gone it is the last version.
  const Relation& nearest_version(const History& history) const;

 private:
  void add_version(Relation table, Lsn seen_at);
  void note_writers(const Relation& table, Lsn seen_at);
  void note_writer(Xid writer, Lsn seen_at);
  void link(const Relation& table, bool is_linked);
  /// Adds aliases for the parents that the table has left, or may have left, by its new version.
  void note_departures(Oid oid);
  void drop(Oid oid);
  void apply_types(Update& update);
  void pass(Lsn position);
  void note_change(Oid oid);

  std::map<Oid, History> histories_;
  std::set<std::pair<QualifiedName, Oid>> by_name_;
  std::set<Oid> parents_;
  /// Pairs of a parent and one of its direct partitions or inheritance children.
  std::set<std::pair<Oid, Oid>> children_;
  std::map<TypeKey, std::optional<DataType>> types_;
  std::map<std::string, Oid> types_by_name_;
  std::shared_ptr<const Publications> publications_ = std::make_shared<Publications>();

  std::vector<Oid> entries_;
  std::uint64_t deleted_entries_ = 0;

  Look last_look_;
  /// The looks that the stream has yet to pass.
  std::deque<Look> looks_ahead_;
  Lsn stream_;
  /// The position of the first look that saw the stream's current transaction as committed.
  Lsn next_look_;
  /// All transactions before this xid are past; 0 while no such bound is known.
  Xid settled_ = 0;
  /// The later transactions that wrote catalog rows, each with the position where it becomes past.
  std::unordered_map<Xid, Lsn> writers_;
  /// Commits streamed since the last look, which the next look may show to have run DDL.
  std::vector<Xid> commits_;
  /// The table versions and the types that can be forgotten once the stream passes a position.
  std::set<std::pair<Lsn, Oid>> old_versions_;
  std::set<std::pair<Lsn, TypeKey>> old_types_;
  /// The position of the last look that has found a change.
  Lsn last_change_;

  std::uint64_t generation_ = 1;
  std::set<Oid> changed_;
  Listener listener_;
};

}  // namespace walcat::catalog
