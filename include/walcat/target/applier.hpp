#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "walcat/base/error.hpp"
#include "walcat/target/batcher.hpp"
#include "walcat/target/database.hpp"

namespace walcat::target {

/// Applies batches to a target. If the target refuses one, it tries again with more care, until the
/// batch succeeds or the row that cannot be written is known.
class Applier {
 public:
  struct Outcome {
    /// Nothing unless the target has committed.
    std::optional<sink::Mark> committed;
    StaleTables stale;
    /// The target has refused a row or some DDL. The transactions before it are committed.
    std::optional<Error> failure;
  };

  /// `cluster` is that of the stored resume point; empty if there is none.
  Applier(Database& database, SourceConnection& source, TableRecords records, std::string cluster)
      : database_(database),
        source_(source),
        records_(std::move(records)),
        cluster_(std::move(cluster)) {}

  const TableRecords& records() const { return records_; }

  /// Commits if the batch says so. After an exception or a failure, call it no more.
  Outcome apply(const Batch& batch);

 private:
  /// What the failed tries of one batch have taught.
  struct Care {
    /// Only what has fewer boundaries before it is applied.
    std::size_t end = 0;
    /// The steps from which their tables are stale, each with the reason.
    std::map<const Step*, std::string> stale_from;
    std::set<Name> refreshed;
    std::set<Name> with_default_partitions;
    /// The tables whose edits are applied one by one.
    std::set<Name> in_order;
    int repeats = 0;
    std::optional<Error> failure;
  };

  /// False if `care` has learned something, and the batch has to be undone.
  bool try_batch(const Batch& batch, Care& care, StaleTables& stale);
  /// That of the rows which the step may write; null if it writes none.
  const Definition* definition_for(const Step& step) const;
  void learn(const Batch& batch, const Refusal& refusal, Care& care);
  /// Whether DDL on the source, which the backfill has yet to review, may explain a refusal.
  bool has_unreviewed_ddl(const Batch& batch, const Step& step);

  Database& database_;
  SourceConnection& source_;
  TableRecords records_;
  std::string cluster_;
  /// The changes to the states that the open transaction has yet to store.
  SourceStates changes_;
};

}  // namespace walcat::target
