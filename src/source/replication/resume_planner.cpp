#include "walcat/source/replication/resume_planner.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace walcat::source {

Continuity check_continuity(const ClusterPosition& ours, const ServerView& server) {
  using enum Continuity::Verdict;
  const pg::System& system = server.system;
  const Lsn slot = server.slot.confirmed;
  const std::string position = ours.position.text();

  if (system.cluster != ours.cluster) {
    return {other_cluster, slot,
            fmt::format("the server is a different cluster: its system identifier is {}, but "
                        "position {} was read from {}",
                        system.cluster, position, ours.cluster)};
  }
  if (!ours.position) return {intact, slot};

  const auto behind = server.slot.on_standby ? not_yet : rewritten;
  if (system.timeline != ours.timeline) {
    const auto ancestor = server.switch_points.find(ours.timeline);
    if (ancestor == server.switch_points.end()) {
      return {system.timeline < ours.timeline ? behind : rewritten, slot,
              fmt::format("position {} is on timeline {}, which the server's timeline {} does not "
                          "come from; the slot is at {}",
                          position, ours.timeline, system.timeline, slot.text())};
    }
    const Lsn switch_point = ancestor->second;
    // A stream from a standby goes on through the standby's promotion. Only in that case can we
    // have confirmed a position beyond the switch point.
    const bool followed = ours.on_standby && slot > switch_point;
    if (ours.position > switch_point && !followed) {
      return {rewritten, std::max(switch_point, slot),
              fmt::format("position {} is beyond {}, where the server left timeline {}", position,
                          switch_point.text(), ours.timeline)};
    }
  }
  if (ours.position > system.wal_end) {
    return {behind, slot,
            fmt::format("position {} is beyond the end of the server's WAL at {}", position,
                        system.wal_end.text())};
  }
  if (slot > ours.position) {
    return {slot_ahead, slot,
            fmt::format("the slot is at {}, beyond position {}: it was recreated, or read by "
                        "someone else",
                        slot.text(), position)};
  }
  if (server.replay.position == ours.position && !server.replay.difference.empty()) {
    return {rewritten, slot,
            fmt::format("the server's history before position {} has changed, as after a restore: "
                        "{}; the slot is at {}",
                        position, server.replay.difference, slot.text())};
  }
  return {intact, ours.position};
}

using Verdict = Continuity::Verdict;

bool ResumePlanner::timeline_changed(const pg::System& system) const {
  return last_ && last_->at.cluster == system.cluster && system.timeline > last_->at.timeline;
}

void ResumePlanner::check_cluster(const ServerView& server) {
  if (!last_) {
    // With --exactly-once, the output is not tied to a cluster before the first checkpoint.
    if (!settings_.exactly_once) last_ = ResumePoint{.at = server.at(Lsn{})};
    return;
  }
  const Continuity continuity = check_continuity(last_->at, server);
  const bool acceptable = settings_.exactly_once && server.slot.confirmed;
  if (continuity.verdict == Verdict::other_cluster && !acceptable) {
    throw Error{ErrorKind::other_cluster, continuity.reason};
  }
}

void ResumePlanner::check_new_slot(const ServerView& server, const std::string& plugin) const {
  require_same_plugin(server, plugin);
  require_complete_snapshot();
  if (!last_ || !last_->position() || settings_.accepted_gap == start_of_gap()) return;
  const Continuity continuity = check_continuity(last_->at, server);
  throw gap(server,
            continuity.verdict == Verdict::other_cluster
                ? continuity.reason
                : fmt::format("the slot is {}, and a new one would begin at {} or later, and could "
                              "not go back to position {}",
                              server.slot.is_present() ? "invalidated" : "gone",
                              server.system.wal_end.text(), last_->position().text()),
            start_of_gap());
}

ResumePlanner::Plan ResumePlanner::plan(const ServerView& server) const {
  if (settings_.exactly_once) require_same_plugin(server, server.slot.plugin);
  require_complete_snapshot();
  Continuity continuity = last_ ? later_continuity(last_->at, server) : first_continuity(server);
  if (continuity.verdict == Verdict::not_yet) {
    throw Error{ErrorKind::server, "the standby has not caught up: " + continuity.reason};
  }
  if (settings_.exactly_once) require_no_gap(server, continuity);

  Plan plan = plan_from(server, continuity.position);
  if (continuity.verdict != Verdict::intact) {
    plan.warning =
        fmt::format("{}; going on from {}", continuity.reason,
                    continuity.position ? continuity.position.text() : "the slot's position");
  }
  return plan;
}

void ResumePlanner::require_same_plugin(const ServerView& server, const std::string& plugin) const {
  if (server.slot.presence == pg::SlotLookup::Presence::unknown) {
    throw Error{ErrorKind::refused,
                "--exactly-once needs PostgreSQL 10 or later, and the right to read "
                "pg_replication_slots"};
  }
  if (last_ && last_->plugin != plugin) {
    throw Error{ErrorKind::refused,
                fmt::format(R"({} was written by plugin "{}", but the slot has "{}")",
                            settings_.destination, last_->plugin, plugin),
                settings_.how_to_begin_anew};
  }
}

void ResumePlanner::require_complete_snapshot() const {
  if (last_ && last_->is_provisional() && !last_->position()) {
    throw Error{ErrorKind::refused, settings_.destination + " ends in an incomplete snapshot",
                "Drop the slot, and run with --snapshot again."};
  }
}

Error ResumePlanner::gap(const ServerView& server, const std::string& reason,
                         Lsn acceptance) const {
  const bool other_cluster = last_ && last_->at.cluster != server.system.cluster;
  return {other_cluster ? ErrorKind::gap_to_other_cluster : ErrorKind::gap,
          fmt::format("cannot continue {} without a gap: {}", settings_.destination, reason),
          Subject{acceptance.text()}};
}

void ResumePlanner::require_no_gap(const ServerView& server, Continuity& continuity) const {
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

ResumePlanner::Plan ResumePlanner::plan_from(const ServerView& server, Lsn position) const {
  Plan plan{.point = {.at = server.at(position), .plugin = server.slot.plugin},
            .requested = position};
  if (last_ && last_->snapshot != ResumePoint::Snapshot::none) {
    plan.point.snapshot = ResumePoint::Snapshot::complete;
    plan.point.snapshot_start = last_->snapshot_start;
  }
  if (!settings_.exactly_once) {
    // Until we have a position of our own, the server knows best where its slot is.
    const bool has_streamed = last_ && last_->position();
    plan.requested = std::max(start_on(server), has_streamed ? position : Lsn{});
  }
  // On a restored server our position may lie inside a commit record, which the server would skip.
  if (position && plan.requested == position && server.replay.position == position)
    plan.requested = server.replay.quiet_since;
  return plan;
}

void ResumePlanner::commit(const Plan& plan, const ServerView& server) {
  settings_.start = start_on(server);
  last_ = plan.point;
  server_start_ = server.slot.server_start;
}

void ResumePlanner::advance(Lsn position) {
  if (last_) last_->move_to(position);
}

Lsn ResumePlanner::start_on(const ServerView& server) const {
  // --startpos was meant for the timeline that we began on.
  const auto ended = server.switch_points.find(last_ ? last_->at.timeline : 0);
  return ended != server.switch_points.end() ? std::min(settings_.start, ended->second)
                                             : settings_.start;
}

Continuity ResumePlanner::later_continuity(const ClusterPosition& ours,
                                           const ServerView& server) const {
  Continuity continuity = check_continuity(ours, server);
  const auto& start = server.slot.server_start;
  const bool may_have_failed_over = start && (start->empty() || start != server_start_);
  if (!may_have_failed_over || continuity.verdict != Verdict::intact ||
      ours.position <= server.slot.confirmed) {
    return continuity;
  }
  return {Verdict::rewritten, server.slot.confirmed,
          fmt::format("the server may have failed over, and cannot tell whether it has position {}",
                      ours.position.text())};
}

Continuity ResumePlanner::first_continuity(const ServerView& server) const {
  if (settings_.start > server.system.wal_end) {
    throw Error{ErrorKind::refused,
                fmt::format("--startpos {} is beyond the end of the server's WAL at {}",
                            settings_.start.text(), server.system.wal_end.text())};
  }
  return {.position = std::max(settings_.start, server.slot.confirmed)};
}

}  // namespace walcat::source
