#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>

#include "walcat/target/batcher.hpp"
#include "walcat/target/database.hpp"
#include "walcat/target/family.hpp"

namespace walcat::target {

/// Takes a target's tables through the steps of a batch, and keeps their records.
class Follower {
 public:
  /// `stale` gets the tables that turn out stale in a step of another table.
  Follower(Database& database, SourceConnection& source, TableRecords& records, const Batch& batch,
           StaleTables& stale)
      : database_(database), source_(source), records_(records), batch_(batch), stale_(stale) {}

  /// Prepares all of these steps together, to save round trips.
  void look_ahead(std::span<const Step> steps);
  /// The same for a migration of many tables. It adds the columns of each table's first step.
  void add_columns_early(std::span<const Step> steps);
  /// Of a step's edits it applies only `edits`, and with `in_order` one by one. Returns why the
  /// table has to be copied again; empty if it need not be.
  [[nodiscard]] std::string_view take(const Step& step, std::span<const Edit> edits, bool in_order);
  /// After the last step. Adds what had to wait for other tables, and records what is still left
  /// out.
  void finish();

  /// The step's table takes no more changes until it has been copied again.
  void make_stale(const Step& step, std::string_view reason);
  /// The source is another cluster, whose tables have other OIDs.
  void forget_oids();

 private:
  using State = TableRecord::State;

  /// The record for the definition's name. A table that has been renamed is renamed first.
  const TableRecord* locate(const Definition& table);
  /// Properties are added only with `completes`, so that one which fails is not tried for each row.
  std::string_view follow(const Definition& now, bool completes);
  void alter(Alteration& alteration, TableRecord& record, bool replaces_rows);
  bool is_in_a_relative(const Definition& table, const std::string& column) const;
  /// Adds the properties, and records the definition.
  void complete(const Alteration& alteration, TableRecord& record);
  void freeze(const Name& name, State state, std::string_view reason);
  /// Whether the table is a kept one that the user has written to or replaced since.
  bool is_the_users(const TableRecord& record);
  void date_kept_tables();
  void write(const Step& step, std::span<const Edit> edits, bool in_order);
  void create(const Definition& table);
  /// Returns whether it has detached a table with rows.
  bool take_from_root(const Definition& table);
  void adopt(const Definition& table);
  void begin_copy(const Step& step);
  void end_copy(const Name& name);
  std::string_view remove_partitions(const Step& step);

  Database& database_;
  SourceConnection& source_;
  TableRecords& records_;
  const Batch& batch_;
  StaleTables& stale_;
  Families families_{database_, source_, records_};
  /// The tables that have been described.
  std::set<Name> described_;
  bool has_ended_copy_ = false;
};

}  // namespace walcat::target
