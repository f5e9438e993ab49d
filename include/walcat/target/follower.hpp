#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "walcat/target/batcher.hpp"
#include "walcat/target/database.hpp"

namespace walcat::target {

/// Takes a target's tables through the steps of a batch, and keeps their records.
class Follower {
 public:
  Follower(Database& database, SourceConnection& source, TableRecords& records, const Batch& batch)
      : database_(database), source_(source), records_(records), batch_(batch) {}

  /// Prepares all of these steps together, to save round trips.
  void look_ahead(std::span<const Step> steps);
  /// Of a step's edits it applies only `edits`, and with `in_order` one by one. Returns why the
  /// table has to be copied again; empty if it need not be.
  [[nodiscard]] std::string_view take(const Step& step, std::span<const Edit> edits, bool in_order);

  /// The table takes no more changes until it has been copied again.
  void freeze(const Name& name, TableRecord::State state, std::string_view reason);
  /// The source is another cluster, whose tables have other OIDs.
  void forget_oids();

 private:
  /// The record for the definition's name. A table that has been renamed is renamed first.
  const TableRecord* locate(const Definition& table);
  std::string_view follow(const Definition& now);
  /// Adds the properties, and records the definition.
  void complete(const Alteration& alteration, TableRecord& record);
  void write(const Step& step, std::span<const Edit> edits, bool in_order);
  void create(const Definition& table);
  void begin_copy(const Step& step);
  void end_copy(const Name& name);
  std::string_view remove_partitions(const Step& step);

  Database& database_;
  SourceConnection& source_;
  TableRecords& records_;
  const Batch& batch_;
};

}  // namespace walcat::target
