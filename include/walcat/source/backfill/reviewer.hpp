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

/// Has the catalog looked at every few seconds, and reviews the tables that have changed or have to
/// be copied. A review is of one look, and is applied when the stream has brought all before that.
class Reviewer {
 public:
  /// It listens to the catalog for as long as it lives.
  Reviewer(Context& context, Reading& reading, LineWriter& writer);
  Reviewer(const Reviewer&) = delete;
  Reviewer& operator=(const Reviewer&) = delete;
  ~Reviewer();

  /// Takes in what has been read, and asks for more. Throws if a look or an inspection has failed.
  void poll();
  /// Fires when `poll` has work that the reading's worker will not announce.
  Watch watch() const;

  bool is_ready() const { return review_ && review_->position <= context_.position(); }
  void apply();
  /// Changes when fingerprints or plans do.
  std::uint64_t reviews_applied() const { return applied_; }
  /// Whether a look since the last copy has found nothing more to do.
  bool is_settled() const { return final_look_ != 0 && concluded_look_ >= final_look_; }
  bool has_seen_new_schema() const { return verdicts_.has_seen_new_schema(); }

  /// The table has had a sighting, which a later look has to explain.
  void review_later(const Name& name) { waiting_.insert(name); }
  /// The next review has to be of a look that is yet to be taken.
  void ask_for_look() { needed_look_ = context_.changes.tracker.hurry(); }

 private:
  bool has_work() const;
  void queue_changes();
  void check_ledger();
  void queue_table(catalog::Oid oid);
  void ask();
  /// Nothing if there is nothing to do about the name.
  std::optional<Case> case_for(const Name& name);
  std::optional<catalog::Source> source_named(const Name& name) const;
  void receive(Inspection inspection);
  /// Whether the stream has shown an earlier name since, for which more is hidden.
  bool is_outdated(const Case& one) const;
  void conclude(const catalog::Look& look);

  Context& context_;
  Reading& reading_;
  Verdicts verdicts_;

  // What has yet to be reviewed.
  std::set<catalog::Oid> changed_;
  std::set<Name> to_check_;
  /// They have to be copied, which only so many are at a time.
  std::set<Name> to_plan_;
  /// They wait for the next look.
  std::set<Name> waiting_;
  std::shared_ptr<const catalog::Publications> publications_;

  // These count the tracker's looks.
  std::uint64_t needed_look_;
  std::uint64_t reviewed_look_ = 0;
  /// The last whose review has left nothing to check or to plan.
  std::uint64_t concluded_look_ = 0;
  /// The first since nothing was left to copy; 0 while something is.
  std::uint64_t final_look_ = 0;

  std::future<Inspection> inspecting_;
  /// The names of the review in hand, which come again if it fails.
  std::set<Name> asked_;
  std::optional<Inspection> review_;
  Instant retry_at_;
  Instant horizon_stored_at_ = Clock::now();
  std::uint64_t applied_ = 0;
  /// How many reviews in a row have had to pass each table over.
  std::map<Name, int> passed_over_;
};

/// The fingerprint of a table that is annotated as of the catalog's last look.
std::shared_ptr<const catalog::Fingerprint> fingerprint_of(const snapshot::Part& part,
                                                           const catalog::Catalog& catalog);

}  // namespace walcat::source::backfill
