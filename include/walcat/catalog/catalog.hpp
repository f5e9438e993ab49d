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

/// What a look has found changed since the one before.
struct Update {
  Look look;
  /// It is the first look on a connection, so a table that it lacks is gone.
  bool is_whole = false;
  std::vector<Relation> tables;
  std::vector<Oid> dropped_tables;
  std::map<TypeKey, DataType> types;
  std::vector<TypeKey> dropped_types;
  std::optional<Publications> publications;
  /// As for an EntryLedger. The entries come only with the publications.
  std::vector<Oid> entries;
  std::uint64_t deleted_entries = 0;
};

/// The tables, types and publications as the last look has shown them, and what the earlier looks
/// have shown for as long as the stream can bring a change that needs it.
///
/// The catalog shows today, and the stream shows the past. DDL is known to have come before the
/// stream's place if a look has shown it that the stream has passed, or if the stream has brought
/// its commit, or if it is older than the slot's catalog_xmin. Any other DDL may have come later.
class Catalog {
 public:
  /// Is told of each table whose history has changed, or that of a table above it or of its types.
  using Listener = std::function<void(Oid)>;

  // Taking in.

  /// This ends the life of pointers into the catalog, and so does `move_to`.
  void apply(Update update);
  void clear();
  /// Adds what an earlier run has learnt, before the first update.
  void restore(History history);
  /// All transactions before this one have committed before the stream's place.
  void settle(Xid xid);
  /// The stream has come to this transaction, or without an ID to a place between two.
  void move_to(const Moment& moment);
  void note_commit(Xid xid);

  // The stream can show names that no look has.
  void add_alias(Oid table, Alias alias);
  void add_column_alias(Oid table, ColumnNumber column, const std::string& name);
  /// The table has been a partition or a child of `parent`, or may have been. `how` is for the
  /// new aliases, and has no name.
  void add_former_parent(Oid table, const History& parent, const Alias& how);
  /// Takes the stream's description of a table that is gone. If its OID is 0, it gets one.
  void describe_gone(Relation table, decltype(History::column_aliases) column_aliases);

  /// Null for none.
  void set_listener(Listener listener) { listener_ = std::move(listener); }
  /// The tables that a listener would have been told of since the last call.
  std::set<Oid> take_changed() { return std::exchange(changed_, {}); }
  /// Changes whenever the answer to any question can.
  std::uint64_t generation() const { return generation_; }

  // Today. A pointer is null if there is no such thing.

  /// Its position is 0/0 before the first.
  const Look& last_look() const { return last_look_; }
  const std::map<Oid, History>& histories() const { return histories_; }
  const History* history(Oid oid) const;
  /// Those of the tables that have had the name.
  std::vector<const History*> histories(const QualifiedName& name) const;
  /// Those of the tables that have, or had, partitions or children.
  std::vector<const History*> parents() const;

  std::shared_ptr<const Relation> table(Oid oid) const;
  Ancestry ancestry(const Relation& table) const;
  /// At all levels, each after its parent.
  std::vector<std::shared_ptr<const Relation>> partitions_of(Oid oid) const;

  /// A type that has been dropped is kept until the stream has passed that.
  const DataType* type(Oid oid, std::int32_t modifier = -1) const;
  const DataType* type(const std::string& without_modifier) const;
  /// Whether a look has shown the type, or that it is gone.
  bool knows(const TypeKey& type) const { return types_.contains(type); }

  const std::shared_ptr<const Publications>& publications() const { return publications_; }

  bool advance(EntryLedger& ledger) const { return ledger.advance(deleted_entries_, entries_); }

  // At the stream's place.

  /// Whether the transaction that wrote a row of the catalog is known to have committed by then.
  bool is_past(Xid writer) const;
  bool has_past_name(const Relation& table) const {
    return is_past(table.named_by) && is_past(table.schema_named_by);
  }
  /// How many columns the table is known to have got by then, with those that it has dropped.
  std::size_t columns_by_now(const History& history) const {
    const auto& [table, seen_at] = history.versions.front();
    return seen_at <= stream_ ? table->columns.size() : 0;
  }
  /// The table as the first look after that place has shown it. Each of its facts whose writer is
  /// past held then. Null if the table was gone by that look.
  std::shared_ptr<const Relation> version_at_stream(const History& history) const;

 private:
  void add_version(Relation table, Lsn seen_at);
  void note_writers(const Relation& table, Lsn seen_at);
  void note_writer(Xid writer, Lsn seen_at);
  void link(const Relation& table, bool is_linked);
  /// Gives a table's new version the aliases of the parents that it has left, or may have.
  void note_departures(Oid oid);
  void drop(Oid oid);
  void apply_types(Update& update);
  void pass(Lsn position);
  void note_change(Oid oid);

  std::map<Oid, History> histories_;
  std::set<std::pair<QualifiedName, Oid>> by_name_;
  std::set<Oid> parents_;
  /// Each parent or base with each table right below it.
  std::set<std::pair<Oid, Oid>> children_;
  std::map<TypeKey, std::optional<DataType>> types_;
  std::map<std::string, Oid> types_by_name_;
  std::shared_ptr<const Publications> publications_ = std::make_shared<Publications>();

  std::vector<Oid> entries_;
  std::uint64_t deleted_entries_ = 0;

  Look last_look_;
  /// Those that the stream has yet to pass.
  std::deque<Look> looks_ahead_;
  Lsn stream_;
  /// The position of the first look that follows the stream's transaction.
  Lsn next_look_;
  /// All transactions before this one are past; 0 until that is known of any.
  Xid settled_ = 0;
  /// The later ones that have written to the catalog, each with the position where it is past.
  std::unordered_map<Xid, Lsn> writers_;
  /// Some commits that the stream has brought since the last look.
  std::vector<Xid> commits_;
  /// What can be forgotten once the stream has passed a position.
  std::set<std::pair<Lsn, Oid>> old_versions_;
  std::set<std::pair<Lsn, TypeKey>> old_types_;
  /// The position of the last look that has found a change.
  Lsn last_change_;

  std::uint64_t generation_ = 1;
  std::set<Oid> changed_;
  Listener listener_;
};

}  // namespace walcat::catalog
