#include "walcat/stream/admission.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "walcat/base/error.hpp"

namespace walcat::stream {

using Verdict = Continuity::Verdict;

void require_exactly_once_support(const std::string& plugin, const PluginOptions& options) {
  const plugin::Boundaries boundaries = plugin::boundaries_for(plugin, options);
  if (boundaries.repeatable) return;
  const std::string_view why = boundaries.known() ? "it sends different bytes after a reconnect"
                                                  : "walcat cannot tell where its transactions end";
  throw Error{ErrorKind::refused,
              fmt::format("--exactly-once cannot be used with plugin \"{}\"{}: {}", plugin,
                          options.empty() ? "" : " and these options", why),
              "It works with test_decoding, without stream-changes, and with wal2json, without "
              "include-transaction=false."};
}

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

Admission::Plan Admission::plan(const ServerView& server) const {
  const std::string& plugin = server.slot.plugin;
  Continuity continuity = last_ ? assess(last_->place, server) : first_continuity(server);
  if (continuity.verdict == Verdict::not_yet) {
    throw Error{ErrorKind::server, "the standby has not caught up: " + continuity.reason};
  }
  const Lsn start = start_on(server);

  if (settings_.exactly_once) {
    if (server.slot.presence == pg::SlotState::Presence::unknown) {
      throw Error{ErrorKind::refused,
                  "--exactly-once needs PostgreSQL 10 or later, and the right to read "
                  "pg_replication_slots"};
    }
    require_exactly_once_support(plugin, settings_.options);
    if (last_ && last_->plugin != plugin) {
      throw Error{ErrorKind::refused,
                  fmt::format(R"(file "{}" was written by plugin "{}", but the slot has "{}")",
                              settings_.file, last_->plugin, plugin),
                  "Begin a new file."};
    }
    if (continuity.verdict == Verdict::intact && start > continuity.position) {
      continuity = {Verdict::slot_ahead, start,
                    fmt::format("--startpos {} is beyond position {}", start.text(),
                                continuity.position.text())};
    }
    if (continuity.verdict != Verdict::intact && continuity.position != settings_.accepted_gap) {
      throw Error{ErrorKind::gap,
                  fmt::format("cannot continue file \"{}\" without a gap: {}", settings_.file,
                              continuity.reason),
                  continuity.position.text()};
    }
  }

  // Where we have no position of our own, the server knows best where its slot is.
  const bool own_position = settings_.exactly_once || (last_ && last_->place.position);
  const Lsn requested = settings_.exactly_once ? Lsn{} : start;
  return {
      .resumption = {.source = {.place = server.place(continuity.position), .plugin = plugin},
                     .boundaries = plugin::boundaries_for(plugin, settings_.options),
                     .requested = std::max(requested, own_position ? continuity.position : Lsn{}),
                     .slot = server.slot.confirmed,
                     .wal_end = server.system.wal_end},
      .warning =
          continuity.verdict == Verdict::intact
              ? ""
              : fmt::format("{}; going on from {}", continuity.reason, continuity.position.text())};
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
