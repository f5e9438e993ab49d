#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "walcat/change/catalog.hpp"
#include "walcat/change/table_history.hpp"

namespace walcat::change {

/// Remembers what the catalog has shown, for as long as the stream can bring a change that needs
/// it. A call that needs more asks the reader and throws NotReady; `poll` takes the answer in.
class SchemaCache {
 public:
  explicit SchemaCache(CatalogReader& reader) : reader_(reader) {}

  void set_needs(const CatalogNeeds& needs) { request_.needs = needs; }
  /// The reader has started again, perhaps on another server. What was learnt stays.
  void reconnect();
  /// Forgets all tables too, because those of another cluster have other numbers.
  void clear();

  /// Takes in the reader's answer, if it has come. This ends the life of pointers into the cache.
  void poll() {
    if (is_reading_) take_answer();
  }
  /// Takes in what was read by other means.
  void apply(CatalogUpdate update);
  /// Adds what an earlier run has learnt.
  void restore(TableHistory table);
  /// The stream has come to the end of a transaction. This too ends the life of pointers.
  void forget_before(Lsn position);
  /// Changes whenever anything in the cache does.
  std::uint64_t generation() const { return generation_; }
  /// The tables whose histories have changed or gone since the last call.
  std::set<Oid> take_changed() { return std::exchange(changed_, {}); }

  /// Whether the cache shows all DDL before the change.
  bool covers(const Moment& moment) const;
  /// Waits until a read covers the moment. A commit can be streamed before other sessions see it,
  /// and may be waiting for walcat as its synchronous standby. So the wait for a commit to become
  /// visible is short. See `misses_ddl_of`.
  void require(const Moment& moment);
  /// Like `require`, but a recent read is enough if it came after the last `expire`.
  void require_recent(const Moment& moment);
  /// Like `require` while reads are rare, and like `require_recent` once they come too often.
  void require_frequent(const Moment& moment);
  void expire() { expires_at_ = at_once; }
  /// Whether `require` has given up waiting for this transaction, which has run DDL.
  bool misses_ddl_of(Xid xid) const { return xid != 0 && xid == awaited_.xid && awaited_.given_up; }
  /// Whether the transaction has changed a table, as far as that is known.
  bool has_ddl_of(Xid xid) const { return ddl_.contains(xid); }
  /// Of the last read.
  Lsn position() const { return position_; }
  Time time() const { return time_; }
  const Visibility& visibility() const { return visibility_; }
  /// Transactions before this one had finished at this connection's first read.
  Xid first_xmin() const { return first_xmin_; }

  const std::unordered_map<Oid, TableHistory>& tables() const { return tables_; }
  /// Null if it is not known.
  const TableHistory* find(Oid table) const;
  /// The tables that have had this name at any time.
  std::vector<const TableHistory*> find(const QualifiedName& name) const;
  /// As the table last had it; null if it had none.
  const UniqueKey* unique_key(Oid table) const;
  /// The stream has shown an earlier name.
  void learn_name(Oid table, const QualifiedName& name);
  void learn_column_name(Oid table, std::int16_t number, const std::string& name);

  /// Makes sure that `type` knows all of the table's types that still exist.
  void require_types(const Table& table);
  /// Null if it is not known.
  const CatalogType* type(Oid oid, std::int32_t modifier = -1) const;
  const CatalogType* type_of(const Column& column) const;
  /// The composite types in which the last read has found a change, with its transaction.
  const std::map<std::string, Xid>& altered_types() const { return altered_types_; }
  /// 0 if it is gone.
  std::uint32_t origin_id(const std::string& name);
  std::chrono::seconds utc_offset(Time time);

 private:
  /// A commit that a read did not see.
  struct Awaited {
    Xid xid = 0;
    Instant deadline = never;
    bool is_over = false;
    bool given_up = false;
  };

  [[noreturn]] void read();
  void take_answer();
  void apply_listing(const std::map<Oid, bool>& all_tables, const CatalogUpdate& update);
  void apply_types(std::map<TypeKey, CatalogType> types);
  void apply_unique_keys(std::map<Oid, UniqueKey> keys, Lsn position);
  void note_change(const TableHistory& table);
  void forget(Oid oid);

  CatalogReader& reader_;
  CatalogRequest request_;
  bool is_reading_ = false;
  Lsn position_;
  Time time_;
  Visibility visibility_;
  Xid first_xmin_ = 0;
  Instant expires_at_ = at_once;
  /// When the next of the spare reads is due. Each read puts that off by its lifetime.
  Instant next_spare_read_ = at_once;
  Awaited awaited_;
  std::uint64_t generation_ = 1;

  std::unordered_map<Oid, TableHistory> tables_;
  std::set<std::pair<QualifiedName, Oid>> by_name_;
  std::set<Oid> changed_;
  /// The tables that have something to forget once the stream has passed a position.
  std::set<std::pair<Lsn, Oid>> to_forget_;
  std::set<Xid> ddl_;
  std::map<Oid, UniqueKey> unique_keys_;

  /// Nothing for a type that was asked for and is gone.
  std::map<TypeKey, std::optional<CatalogType>> types_;
  std::map<std::string, Oid> types_by_name_;
  /// The user's types that the last read did not show.
  std::set<TypeKey> unused_types_;
  std::map<std::string, Xid> altered_types_;
  std::map<std::string, std::uint32_t> origins_;
  std::map<QuarterHours, std::chrono::seconds> utc_offsets_;
};

}  // namespace walcat::change
