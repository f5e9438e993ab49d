#pragma once

#include <future>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "walcat/source/backfill/context.hpp"
#include "walcat/source/backfill/inspection.hpp"
#include "walcat/source/backfill/verdicts.hpp"

namespace walcat::source::backfill {

/// Has the catalog read every few seconds, and reviews the tables that have changed or need a copy.
/// A review judges the tables as of one read (a "look"), with further queries if needed. Its
/// verdicts are applied once the stream has brought everything that those queries saw.
class Reviewer {
 public:
  /// The reviewer is the catalog's listener until it is destroyed.
  Reviewer(Context& context, Reading& reading, LineWriter& writer);
  Reviewer(const Reviewer&) = delete;
  Reviewer& operator=(const Reviewer&) = delete;
  ~Reviewer();

  /// Collects finished reads, and starts the next. Throws if a look or an inspection has failed.
  void poll();
  /// Fires when `poll` should be called even if the worker sends no notification.
  Watch watch() const;

  bool is_ready() const { return review_ && review_->bound.position <= context_.position(); }
  void apply();
  /// This count changes whenever fingerprints or plans may have changed.
  std::uint64_t reviews_applied() const { return applied_; }
  /// Whether a look taken after the last copy ended has found nothing more to do.
  bool is_settled() const { return final_look_ != 0 && concluded_look_ >= final_look_; }
  bool has_seen_new_schema() const { return verdicts_.has_seen_new_schema(); }
  bool needs_new_walsender() const { return verdicts_.needs_new_walsender(); }

  /// The table has had a sighting, which a later look has to explain.
  void review_later(const Name& name) { waiting_.insert(name); }
  /// Makes the next review wait for a look that begins after this call.
  void ask_for_look() { needed_look_ = context_.changes.tracker.hurry(); }

 private:
  /// Queues the tables that the output has found stale.
  void take_outputs_word();
  bool has_copies() const;
  bool has_work() const;
  void queue_changes();
  void check_ledger();
  void queue_table(catalog::Oid oid);
  void ask();
  /// Nothing if the table of this name needs no review.
  std::optional<Case> case_for(const Name& name);
  std::optional<catalog::Source> source_named(const Name& name) const;
  void receive(Inspection inspection);
  /// Whether the filter now hides or masks more, because the stream has shown an earlier name.
  bool is_outdated(const Case& one) const;
  void conclude(const catalog::Look& look);

  Context& context_;
  Reading& reading_;
  Verdicts verdicts_;

  // What has yet to be reviewed.
  std::set<catalog::Oid> changed_;
  std::set<Name> to_check_;
  /// Tables that need a copy. At most about `most_cases` of them are planned at a time.
  std::set<Name> to_plan_;
  /// Tables that wait for the next look.
  std::set<Name> waiting_;
  std::shared_ptr<const catalog::Publications> publications_;

  // These are values of Tracker::looks().
  std::uint64_t needed_look_;
  std::uint64_t reviewed_look_ = 0;
  /// The last look whose review left nothing to check or to plan.
  std::uint64_t concluded_look_ = 0;
  /// The first look after the last copy ended; 0 while something is left to copy.
  std::uint64_t final_look_ = 0;

  std::future<Inspection> inspecting_;
  /// The names in the current review, which are queued again if it fails.
  std::set<Name> asked_;
  std::optional<Inspection> review_;
  Instant retry_at_;
  Instant horizon_stored_at_ = Clock::now();
  std::uint64_t applied_ = 0;
  /// For each table, how many reviews in a row have had to skip it.
  std::map<Name, int> passed_over_;
};

/// The fingerprint of a table that is annotated as of the catalog's last look.
std::shared_ptr<const catalog::Fingerprint> fingerprint_of(const snapshot::Part& part,
                                                           const catalog::Catalog& catalog);

}  // namespace walcat::source::backfill
