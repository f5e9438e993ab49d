#pragma once

#include <future>
#include <map>
#include <optional>
#include <set>

#include "walcat/source/backfill/catalog_scan.hpp"
#include "walcat/source/backfill/context.hpp"
#include "walcat/source/backfill/line_writer.hpp"

namespace walcat::source::backfill {

/// Has the tables scanned every few seconds. When the stream has caught up with a scan, it
/// decides which tables are due or stale.
class CatalogScanner {
 public:
  /// Warns again of the tables that are still stale.
  CatalogScanner(Context& context, QueryWorker& worker);

  /// Takes in a scan, or asks for one. Throws if one has failed.
  void poll();
  Instant deadline() const;
  /// Has the next scan come as soon as the server can afford it.
  void hurry() { is_urgent_ = true; }
  bool is_ready() const { return scan_ && scan_->position <= context_.position(); }
  /// If it throws NotReady, it has had no effect.
  void apply(LineWriter& writer);
  /// Changes when fingerprints, observations or plans do.
  std::uint64_t scans_applied() const { return applied_; }
  /// Whether a scan since the last copy has found nothing more to do.
  bool is_settled() const { return is_settled_; }
  /// As the last scan has found them.
  const std::optional<pg::Finding>& unpublished_children() const { return unpublished_children_; }
  bool has_seen_new_schema() const { return has_seen_new_schema_; }

  /// The partition has had a change, and so is not empty whatever a scan under way has found.
  void note_written(change::Oid partition) { written_.insert(partition); }

 private:
  void ask();
  void receive(CatalogScan scan);
  void conclude(const CatalogScan& scan);
  void apply(const CatalogScan& scan, const Name& name, const CatalogScan::Table& table,
             LineWriter& writer);
  /// Decides whether a table that has kept its name has become stale.
  void compare(const Name& name, const Fingerprint& before, const Evidence& evidence,
               const Streamed& streamed, LineWriter& writer);
  /// Takes out the observations that the scan is sure to have come after.
  Observations take_earlier(const CatalogScan& scan, const Name& name, Observations& all) const;
  void note_gone(const CatalogScan& scan, const Name& name, change::Oid oid, bool is_replaced,
                 LineWriter& writer);
  void note_stale(const Name& name, std::string_view reason, LineWriter& writer);
  void announce_stale(const Name& name, std::string_view reason, std::string_view hint,
                      LineWriter& writer);
  void start_over(const Name& name, const std::string& reason);
  void apply_reloads(const CatalogScan& scan);
  void report_adoption();
  std::shared_ptr<const Fingerprint> without_written(
      std::shared_ptr<const Fingerprint> fingerprint) const;

  Context& context_;
  QueryWorker& worker_;
  std::future<CatalogScan> scanning_;
  std::optional<CatalogScan> scan_;
  std::string digest_;
  std::optional<pg::Finding> unpublished_children_;
  Instant earliest_;
  Instant latest_;
  Instant horizon_stored_at_ = Clock::now();
  bool is_urgent_ = false;
  std::uint64_t applied_ = 0;
  bool is_settled_ = false;
  /// A table's schema has another name than before.
  bool has_seen_new_schema_ = false;
  /// The observations as they were when the scan in hand was asked for.
  std::map<Name, Observations> asked_;
  std::set<change::Oid> written_;
  bool may_settle_ = false;
  /// Tables that have had changes under a name that they do not have now.
  std::set<change::Oid> misnamed_;
  std::vector<std::string> adopted_;
  /// How many scans in a row have found each table locked.
  std::map<Name, int> locked_;
};

}  // namespace walcat::source::backfill
