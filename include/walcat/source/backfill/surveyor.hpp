#pragma once

#include <future>
#include <map>
#include <optional>
#include <set>

#include "walcat/source/backfill/context.hpp"
#include "walcat/source/backfill/line_writer.hpp"
#include "walcat/source/backfill/survey.hpp"

namespace walcat::source::backfill {

/// Has the tables surveyed every few seconds. When the stream has caught up with a survey, it
/// decides which tables are due or stale.
class Surveyor {
 public:
  /// Warns again of the tables that are still stale.
  Surveyor(Context& context, QueryWorker& worker);

  /// Takes in a survey, or asks for one. Throws if one has failed.
  void poll();
  Instant deadline() const;
  /// Has the next survey come as soon as the server can afford it.
  void hurry() { is_urgent_ = true; }
  bool is_ready() const { return survey_ && survey_->position <= context_.position(); }
  /// If it throws NotReady, it has had no effect.
  void apply(LineWriter& writer);
  /// Changes when fingerprints, sightings or plans do.
  std::uint64_t surveys_applied() const { return applied_; }
  /// Whether a survey since the last copy has found nothing more to do.
  bool is_settled() const { return is_settled_; }

  /// The partition has had a change, and so is not empty whatever a survey under way has found.
  void note_written(change::Oid partition) { written_.insert(partition); }

 private:
  void ask();
  void receive(Survey survey);
  void conclude(const Survey& survey);
  void apply(const Survey& survey, const Name& name, const Survey::Table& table,
             LineWriter& writer);
  /// Of a table that has kept its name.
  void compare(const Name& name, const Fingerprint& before, const Evidence& evidence,
               const Streamed& streamed, LineWriter& writer);
  /// Takes out the sightings that the survey is sure to have come after.
  Sightings take_earlier(const Survey& survey, const Name& name, Sightings& all) const;
  void note_gone(const Survey& survey, const Name& name, change::Oid oid, bool is_replaced,
                 LineWriter& writer);
  void note_stale(const Name& name, std::string_view reason, LineWriter& writer);
  void announce_stale(const Name& name, std::string_view reason, std::string_view hint,
                      LineWriter& writer);
  void start_over(const Name& name, const std::string& reason);
  void apply_reloads(const Survey& survey);
  void report_adoption();
  std::shared_ptr<const Fingerprint> without_written(
      std::shared_ptr<const Fingerprint> fingerprint) const;

  Context& context_;
  QueryWorker& worker_;
  std::future<Survey> surveying_;
  std::optional<Survey> survey_;
  std::string digest_;
  Instant earliest_;
  Instant latest_;
  Instant horizon_stored_at_ = Clock::now();
  bool is_urgent_ = false;
  std::uint64_t applied_ = 0;
  bool is_settled_ = false;
  // Of the survey in hand.
  std::map<Name, Sightings> asked_;

  std::set<change::Oid> written_;
  bool may_settle_ = false;
  /// Tables that have had changes under a name that they do not have now.
  std::set<change::Oid> misnamed_;
  std::vector<std::string> adopted_;
  /// How many surveys in a row have found each locked.
  std::map<Name, int> locked_;
};

}  // namespace walcat::source::backfill
