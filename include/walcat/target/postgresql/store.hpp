#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "walcat/target/database.hpp"
#include "walcat/target/postgresql/session.hpp"

namespace walcat::target::postgresql {

/// One feed's rows in the target's schema "walcat": its resume point, states and table records.
class Store {
 public:
  Store(Session& session, std::string slot) : session_(session), slot_(std::move(slot)) {}

  /// Throws `slot_busy` if another walcat has the feed. Call it between transactions.
  void lock();
  /// Call it in a transaction. Throws `refused` if what is stored is damaged or too new.
  Database::Contents read();
  /// Whether `read` has found the schema's tables.
  bool is_installed() const { return is_installed_; }
  /// The statements that create them.
  std::string installation() const;

  /// Begins a transaction, which fails with `rolled_back` if someone else has written the feed.
  void begin();
  void save(const Name& name, const TableRecord* record);
  /// Above those of this transaction's writes so far. It includes the epoch.
  std::uint64_t new_transaction_id();
  void commit(const ResumePoint& point, const SourceStates& changes);

  /// The other feeds that write these tables. A feed that is not running cannot start until this
  /// transaction ends.
  std::map<Name, Owner> other_owners(const std::vector<Name>& tables);

 private:
  Session& session_;
  std::string slot_;
  bool has_schema_ = false;
  bool is_installed_ = false;
  /// How often the feed has committed; 0 if it has no row yet.
  std::uint64_t commits_ = 0;
};

/// Two parameters, for unnest($1::text[], $2::text[]).
std::vector<Parameter> as_parameters(const std::vector<Name>& names);

}  // namespace walcat::target::postgresql
