#include "walcat/stream/admission.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "walcat/base/error.hpp"

namespace walcat::stream {

using Verdict = Continuity::Verdict;

bool Admission::timeline_changed(const pg::System& system) const {
  return last_ && last_->place.cluster == system.cluster && system.timeline > last_->place.timeline;
}

void Admission::check_cluster(const ServerView& server) {
  if (!last_) {
    // With --exactly-once, nothing binds us before the first checkpoint.
    if (!settings_.exactly_once) last_ = sink::Source{.place = server.place(Lsn{})};
    return;
  }
  const Continuity continuity = assess(last_->place, server);
  const bool acceptable = settings_.exactly_once && server.slot.confirmed;
  if (continuity.verdict == Verdict::other_cluster && !acceptable) {
    throw Error{ErrorKind::other_cluster, continuity.reason};
  }
}

void Admission::check_new_slot(const ServerView& server, const std::string& plugin) const {
  require_same_plugin({.presence = server.slot.presence, .plugin = plugin});
  require_complete_snapshot();
  if (!last_ || settings_.accepted_gap == start_of_gap()) return;
  const Continuity continuity = assess(last_->place, server);
  throw gap(
      server,
      continuity.verdict == Verdict::other_cluster
          ? continuity.reason
          : fmt::format("the slot is gone, and a new one would begin at {}, beyond position {}",
                        server.system.wal_end.text(), last_->place.position.text()),
      start_of_gap());
}

Admission::Plan Admission::plan(const ServerView& server) const {
  if (settings_.exactly_once) require_same_plugin(server.slot);
  require_complete_snapshot();
  Continuity continuity = last_ ? assess(last_->place, server) : first_continuity(server);
  if (continuity.verdict == Verdict::not_yet) {
    throw Error{ErrorKind::server, "the standby has not caught up: " + continuity.reason};
  }
  if (settings_.exactly_once) require_no_gap(server, continuity);

  Plan plan{.resumption = resumption(server, continuity.position)};
  if (continuity.verdict != Verdict::intact) {
    plan.warning =
        fmt::format("{}; going on from {}", continuity.reason, continuity.position.text());
  }
  return plan;
}

void Admission::require_same_plugin(const pg::SlotState& slot) const {
  if (slot.presence == pg::SlotState::Presence::unknown) {
    throw Error{ErrorKind::refused,
                "--exactly-once needs PostgreSQL 10 or later, and the right to read "
                "pg_replication_slots"};
  }
  if (last_ && last_->plugin != slot.plugin) {
    throw Error{ErrorKind::refused,
                fmt::format(R"({} was written by plugin "{}", but the slot has "{}")",
                            settings_.destination(), last_->plugin, slot.plugin),
                settings_.kafka ? "Begin another stream with --kafka-option=transactional.id=NAME."
                                : "Begin a new file."};
  }
}

void Admission::require_complete_snapshot() const {
  if (last_ && last_->snapshot == sink::Source::Snapshot::unconfirmed && !last_->place.position) {
    throw Error{ErrorKind::refused, settings_.destination() + " ends in an incomplete snapshot",
                "Drop the slot, and run with --snapshot again."};
  }
}

Error Admission::gap(const ServerView& server, const std::string& reason, Lsn acceptance) const {
  const bool other_cluster = last_ && last_->place.cluster != server.system.cluster;
  return {other_cluster ? ErrorKind::gap_to_other_cluster : ErrorKind::gap,
          fmt::format("cannot continue {} without a gap: {}", settings_.destination(), reason),
          acceptance.text()};
}

void Admission::require_no_gap(const ServerView& server, Continuity& continuity) const {
  const Lsn start = start_on(server);
  if (continuity.verdict == Verdict::intact && start > continuity.position) {
    continuity = {Verdict::slot_ahead, start,
                  fmt::format("--startpos {} is beyond position {}", start.text(),
                              continuity.position.text())};
  }
  const bool accepted =
      settings_.accepted_gap == continuity.position || settings_.accepted_gap == start_of_gap();
  if (continuity.verdict != Verdict::intact && !accepted)
    throw gap(server, continuity.reason, continuity.position);
}

Resumption Admission::resumption(const ServerView& server, Lsn position) const {
  Resumption result{.source = {.place = server.place(position), .plugin = server.slot.plugin},
                    .requested = position,
                    .slot = server.slot.confirmed,
                    .wal_end = server.system.wal_end};
  if (!settings_.exactly_once) {
    // Until we have a position of our own, the server knows best where its slot is.
    const bool has_streamed = last_ && last_->place.position;
    result.requested = std::max(start_on(server), has_streamed ? position : Lsn{});
  }
  return result;
}

void Admission::commit(const Plan& plan, const ServerView& server) {
  start_ = start_on(server);
  last_ = plan.resumption.source;
}

void Admission::advance(Lsn position) {
  if (last_) last_->place.position = position;
}

Lsn Admission::start_on(const ServerView& server) const {
  // --startpos was meant for the timeline that we began on.
  const auto ended = server.switch_points.find(last_ ? last_->place.timeline : 0);
  return ended != server.switch_points.end() ? std::min(start_, ended->second) : start_;
}

Continuity Admission::first_continuity(const ServerView& server) const {
  if (start_ > server.system.wal_end) {
    throw Error{ErrorKind::refused,
                fmt::format("--startpos {} is beyond the end of the server's WAL at {}",
                            start_.text(), server.system.wal_end.text())};
  }
  return {.position = std::max(start_, server.slot.confirmed)};
}

}  // namespace walcat::stream
