#pragma once

#include <map>
#include <string>
#include <vector>

#include "walcat/change/annotator.hpp"
#include "walcat/pg/catalog/background_reader.hpp"
#include "walcat/pg/client/connector.hpp"
#include "walcat/plugin/plugin.hpp"
#include "walcat/source/backfill/table_states.hpp"
#include "walcat/source/snapshot/plan.hpp"
#include "walcat/source/snapshot/selection.hpp"
#include "walcat/target/reader.hpp"

namespace walcat::verify {

/// A feed into a database, which another walcat may be running.
struct Feed {
  std::string slot;
  source::snapshot::Scope scope;
  const plugin::Plugin* plugin = nullptr;
  /// What the feed asks of the plugin.
  plugin::Options options;
  change::Speller spell;

  pg::Connector& connector;
  target::Reader& target;

  /// Takes a new snapshot of the target. Throws `refused` unless it has a position in this cluster.
  target::Database::Contents read_target(const std::string& cluster) const;
  bool is_running() const;
};

/// The position of what `Feed::read_target` has returned.
Lsn position_of(const target::Database::Contents& contents);

/// What a table that is not followed is waiting for.
inline constexpr const char* pending_ddl =
    "the feed has yet to follow DDL on it, or runs with other filters or masks";

/// The source's tables as the feed would copy them, and how far the feed is with each.
class FeedTables {
 public:
  /// Reads the catalog in the connection's transaction, if one is open. `catalog_xmin` is that of
  /// a slot at the target's position, or 0. The feed and the contents must outlive this object.
  FeedTables(const Feed& feed, const target::Database::Contents& contents, pg::Connection& source,
             catalog::Xid catalog_xmin);

  /// In the order of their names. They have not been through snapshot::plan.
  const std::vector<source::snapshot::Part>& parts() const { return parts_; }

  /// Null if the feed has yet to reach the table.
  const target::TableRecord* record_of(const source::snapshot::Part& part) const {
    return contents_.records.find(part.table->oid);
  }
  /// Why the target has no complete copy of the table; empty if it has.
  std::string lack_of(const source::snapshot::Part& part) const;
  /// Whether the feed has followed all DDL on the table, and has had the same options.
  bool is_followed(const source::snapshot::Part& part) const;

  /// Whether DDL or other options may have changed the table's rows without the stream. Call it
  /// only for a table that has a complete copy.
  bool may_be_stale(const source::snapshot::Part& part) const;
  bool has_reloads() const { return !states_.overall().reloads.empty(); }

  /// By the tables' OIDs.
  const auto& fingerprints() const { return fingerprints_; }
  const catalog::Catalog& catalog() const { return tracker_.catalog(); }
  /// For the changes after the target's position.
  change::Annotator& annotator() { return annotator_; }

 private:
  const target::Database::Contents& contents_;
  bool streams_truncates_;
  FixedStates stored_;
  report::Meter unread_;
  source::backfill::TableStates states_;
  pg::BackgroundReader reader_;
  catalog::Tracker tracker_{reader_};
  change::Warnings warnings_{/*strict=*/false, /*is_quiet=*/true};
  change::Annotator annotator_;
  std::vector<source::snapshot::Part> parts_;
  std::map<catalog::Oid, std::shared_ptr<const catalog::Fingerprint>> fingerprints_;
};

}  // namespace walcat::verify
