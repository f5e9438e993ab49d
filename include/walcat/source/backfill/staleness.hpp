#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "walcat/source/backfill/fingerprint.hpp"

namespace walcat::source::backfill {

// Decides whether DDL has changed a table's rows without sending them. Each verdict is a reason, or
// empty. Where the evidence cannot tell, the table is stale.

/// What the catalog and the rows show, besides the fingerprints.
struct Evidence {
  /// Of the first rows in a member's new file.
  struct Sample {
    /// Some were written before the last scan. VACUUM FULL and CLUSTER keep a row's xmin, but
    /// ALTER TABLE writes every row anew, and TRUNCATE leaves none.
    bool has_old_rows = false;
    /// Some of those have a value in a new column.
    bool has_filled_rows = false;
    /// Some were written by the transaction that gave the table itself its file.
    bool has_rewritten_rows = false;
  };

  /// By number.
  std::set<std::int16_t> filled_columns;
  std::set<std::int16_t> columns_of_altered_types;
  std::set<change::Oid> born_partitions;
  std::set<change::Oid> empty_members;
  std::map<change::Oid, Sample> samples;
  /// For each member, the transaction that has given it its file, or a later one.
  std::map<change::Oid, change::Xid> written_by;
};

/// Whether a column is new, or its row in the catalog has been written.
bool has_altered_column(const Fingerprint& before, const Fingerprint& now);
/// Whether the verdicts depend on `samples` and `empty_members`.
bool needs_samples(const Fingerprint& before, const Fingerprint& now);

std::string_view stale_by_catalog(const Fingerprint& before, const Fingerprint& now,
                                  const Evidence& evidence);

/// What the stream has shown of a table, up to a scan or beyond.
struct Streamed {
  const Observations& all;
  /// Those that are sure to have come before the scan.
  const Observations& earlier;
  change::Xid truncated_by = 0;
  /// That TRUNCATE came after the scan.
  bool is_truncated_later = false;
};

std::string_view stale_by_stream(const Fingerprint& before, const Fingerprint& now,
                                 const Evidence& evidence, const Streamed& streamed);

}  // namespace walcat::source::backfill
