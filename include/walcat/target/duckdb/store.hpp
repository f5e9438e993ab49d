#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "walcat/target/duckdb/session.hpp"
#include "walcat/target/stored.hpp"

namespace walcat::target::duckdb {

/// One feed's rows in the target's schema "walcat", and its bookmark. The bookmark has the resume
/// point and the states of a feed that has moved on without changing a table.
class Store {
 public:
  Store(Session& session, std::string slot) : session_(session), slot_(std::move(slot)) {}

  /// Throws `refused` if what is stored is damaged or too new.
  Database::Contents read();
  /// The statements that create the schema's tables; empty if `read` has found them.
  std::vector<std::string> installation() const;
  /// The other feed that writes the table, as of `read`.
  std::optional<Owner> other_owner(const Name& table) const;
  /// Whether the table is this feed's, or one of those in the schema "walcat".
  bool is_own(const Name& table) const;
  std::uint64_t commits() const { return commits_; }

  /// An empty value removes the record.
  using Records = std::map<Name, std::optional<TableRecord>>;

  /// Whether the bookmark will do, if no table or record has changed.
  bool has_position() const { return commits_ > 0; }
  void move_bookmark(const ResumePoint& point, const SourceStates& changes);
  /// Commits the records and the point, together with what `write_tables` does. Throws
  /// `rolled_back` if someone else has written the feed.
  void commit(const ResumePoint& point, const SourceStates& changes, const Records& records,
              const std::function<void()>& write_tables);

 private:
  void follow_bookmark(const std::string& text, sink::Stored& stored);
  void require_own_position();
  /// Replaces the table's rows that meet the condition with a row "s" of `rows`. A row whose last
  /// text is empty only removes one.
  void replace(std::string_view table, const std::vector<std::string>& columns,
               const std::vector<std::vector<std::string>>& rows, std::string_view condition);

  Session& session_;
  std::string slot_;
  bool is_installed_ = false;
  /// How often the feed has committed; 0 if it has no row yet.
  std::uint64_t commits_ = 0;
  /// The point of that commit.
  std::string point_;
  /// By the names of all tables that have a record.
  std::map<Name, std::string> owners_;
  /// The changes to the states since that commit.
  SourceStates changes_;
  std::string bookmark_;
};

}  // namespace walcat::target::duckdb
