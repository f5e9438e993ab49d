#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "walcat/source/backfill/awaited.hpp"
#include "walcat/source/backfill/copy_plan.hpp"
#include "walcat/source/backfill/query_worker.hpp"
#include "walcat/source/backfill/staleness.hpp"

namespace walcat::source::backfill {

struct ScanRequest {
  std::map<Name, std::shared_ptr<const Fingerprint>> known;
  /// Tables to report even if they are as they were.
  std::set<Name> wanted;
  /// Patterns of --reload.
  std::set<std::string> reloads;
  /// The digest from the last scan that left no table out; empty if there is none.
  std::string digest;
  /// As in OverallState.
  change::Xid horizon = 0;
  /// Asks for the transactions that an earlier connection may have streamed before they were
  /// visible.
  bool wants_writers = false;
  /// As for a BoundReader.
  Lsn passed;
};

/// A look at the published tables, which tells what has become of them since the last one.
struct CatalogScan {
  struct Table {
    /// Null if no table that is published and wanted has the name.
    std::shared_ptr<const Fingerprint> fingerprint;
    Evidence evidence;
    std::shared_ptr<const CopyPlan> plan;
    /// As in TableState; empty if the publications have it as they had.
    Awaited open_writers;
    std::uint64_t estimated_rows = 0;
    /// A snapshot at the request's horizon, or at the publication's creation, had the table as it
    /// is.
    bool is_as_in_snapshot = false;
  };

  /// The digest of the catalog. If it equals the request's digest, and the request names no tables
  /// or reloads, the scan stops early and sets only `visibility` and `cost` besides.
  std::string digest;
  change::Visibility visibility;
  /// As in Bound; 0/0 if nothing has changed.
  Lsn position;
  /// The tables that are new, changed, gone or wanted.
  std::map<Name, Table> tables;
  /// The tables that another session has locked, which have to wait for a later scan.
  std::set<Name> locked;
  /// The names of all tables, published or not.
  std::map<change::Oid, Name> names;
  /// The tables that each pattern of --reload matches.
  std::map<std::string, std::vector<Name>> reloads;
  std::vector<std::pair<change::Oid, change::Xid>> writers;
  std::vector<std::string> warnings;
  std::optional<pg::Finding> unpublished_children;
  /// How long the scan took.
  Duration cost{};

  bool is_partial() const { return !locked.empty(); }
};

CatalogScan scan_catalog(QueryWorker& worker, snapshot::Scope scope, const ScanRequest& request);

}  // namespace walcat::source::backfill
