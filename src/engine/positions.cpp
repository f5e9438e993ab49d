#include "walcat/engine/positions.hpp"

#include <algorithm>
#include <cassert>

namespace walcat::engine {

void Positions::begin(Lsn position, Lsn slot, Instant now) {
  assert(position >= durable_);
  received_ = position;
  slot_ = slot;
  owed_ = false;
  last_sync_ = status_timer_ = quiet_since_ = now;
  if (status_interval_ != Duration::zero() || durable_ > slot) owe_status(now);
}

void Positions::rewind(std::uint64_t mark) {
  first_valid_mark_ = mark;
  unsynced_ = sync_wanted_ = true;
  accepted_ = durable_ = Lsn{};
}

void Positions::receive(Lsn boundary) {
  if (boundary < received_) return;
  // A repeated position that is not durable needs a sync too, because a server that is shutting
  // down waits for its confirmation.
  unsynced_ = unsynced_ || boundary != durable_;
  received_ = boundary;
}

void Positions::request_reply(Instant now) {
  sync_wanted_ = unsynced_;
  owe_status(now);
}

void Positions::observe(const sink::State& sink, bool listening, Instant now) {
  syncing_ = sink.syncing;
  listening_ = listening;
  if (sink.accepted.number >= first_valid_mark_) accepted_ = sink.accepted.position;
  if (sink.durable.number >= first_valid_mark_) durable_ = sink.durable.position;
  assert(durable_ <= received_);
  // The sync timer also runs while idle, so that a sync stays just ahead of a status.
  if (!unsynced_ && now >= expiry(last_sync_, fsync_interval_)) last_sync_ = now;
  if (now >= expiry(status_timer_, status_interval_)) {
    status_timer_ = now;
    owe_status(now);
  }
}

bool Positions::take_sync(Instant now) {
  if (now < sync_time()) return false;
  last_sync_ = now;
  unsynced_ = sync_wanted_ = has_new_states_ = false;
  syncing_ = true;
  return true;
}

bool Positions::status_due(Instant now) const {
  return (owed_ && !syncing_) || now >= heartbeat_time();
}

source::Status Positions::report(Instant now) {
  const bool is_heartbeat = !owed_ || syncing_;
  owed_ = owed_ && syncing_;
  heartbeat_wanted_ = false;
  quiet_since_ = now;
  // Older servers move a slot backwards if they are told to.
  const auto unless_behind = [&](Lsn position) { return position >= slot_ ? position : Lsn{}; };
  return {.written = unless_behind(accepted_),
          .durable = unless_behind(durable_),
          .is_heartbeat = is_heartbeat};
}

Instant Positions::deadline() const {
  return std::min({sync_time(), heartbeat_time(), expiry(status_timer_, status_interval_)});
}

void Positions::owe_status(Instant now) {
  // Give the sync one heartbeat interval to finish before a status is sent without it.
  if (!owed_ && listening_) quiet_since_ = now;
  owed_ = true;
}

Instant Positions::sync_time() const {
  if (!unsynced_ || syncing_) return never;
  if (sync_wanted_) return last_sync_;
  const Instant regular = expiry(last_sync_, fsync_interval_);
  return has_new_states_ ? std::min(regular, last_sync_ + std::chrono::seconds{1}) : regular;
}

Instant Positions::heartbeat_time() const {
  return owed_ || heartbeat_wanted_ || !listening_ ? quiet_since_ + heartbeat : never;
}

}  // namespace walcat::engine
