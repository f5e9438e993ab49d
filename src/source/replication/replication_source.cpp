#include "walcat/source/replication/replication_source.hpp"

#include "walcat/base/log.hpp"
#include "walcat/base/timeouts.hpp"

namespace walcat::source {

std::optional<Event> ReplicationSource::next() {
  // The engine gets a turn after so many bytes of open transactions.
  constexpr std::size_t most_kept = std::size_t{256} << 10U;
  constexpr std::size_t large = std::size_t{32} << 20U;
  for (std::size_t kept = 0; kept < most_kept;) {
    if (reassembler_ != nullptr && reassembler_->is_in_use()) {
      if (auto event = next_reassembled()) return event;
      if (reassembler_->awaited()) return std::nullopt;
    }
    if (pause_end_ != never && Clock::now() < pause_end_) return std::nullopt;
    pause_end_ = never;
    const std::optional<std::string_view> bytes = copy_.receive();
    if (!bytes) {
      pause_end_ = expiry(Clock::now(), pacer_.pause());
      return std::nullopt;
    }
    const pg::Frame frame = pg::parse_frame(*bytes, copy_.dialect());
    const auto* const data = std::get_if<pg::XLogData>(&frame);
    if (data == nullptr) return describe(std::get<pg::Keepalive>(frame));
    had_large_message_ = had_large_message_ || bytes->size() >= large;
    if (std::exchange(is_caught_up_, false)) behind_since_ = Clock::now();
    if (reassembler_ == nullptr || !reassembler_->take(data->start, data->payload)) {
      const Message message = receiver_.describe(data->start, data->payload);
      pacer_.note_message(bytes->size(), data->sent, message.role);
      return message;
    }
    pacer_.note_message(bytes->size(), data->sent, change::Role::change);
    kept += bytes->size();
  }
  pause_end_ = Clock::now();
  return std::nullopt;
}

// The socket is not read meanwhile, so a request for a reply would go unseen.
std::optional<Event> ReplicationSource::next_reassembled() {
  constexpr std::uint64_t messages_per_heartbeat = 256;
  constexpr std::chrono::milliseconds between_heartbeats{100};
  if (reassembled_ == messages_per_heartbeat ||
      (reassembler_->awaited() && Clock::now() >= next_heartbeat_)) {
    reassembled_ = 0;
    next_heartbeat_ = Clock::now() + between_heartbeats;
    return Keepalive{.answer_wanted = true};
  }
  const auto message = reassembler_->next();
  if (!message) return std::nullopt;
  ++reassembled_;
  return receiver_.describe(message->lsn, message->bytes);
}

Keepalive ReplicationSource::describe(const pg::Keepalive& keepalive) {
  // A new connection reads the open transactions again, which must not take most of the time.
  if (restarts_.for_streaming != never && stream_again_at_ == never &&
      keepalive.wal_end >= start_.wal_end)
    stream_again_at_ = std::max(restarts_.for_streaming, opened_ + (10 * (Clock::now() - opened_)));
  if (!keepalive.reply_requested) {
    is_caught_up_ = true;
    pacer_.note_caught_up();
  }
  return {.wal_end = keepalive.wal_end,
          .reply_requested = keepalive.reply_requested,
          .answer_wanted = copy_.awaits_answer_to_any_keepalive()};
}

Watch ReplicationSource::watch() const {
  if (const auto awaited = reassembler_ != nullptr ? reassembler_->awaited() : std::nullopt)
    return {.fd = awaited->fd, .deadline = next_heartbeat_};
  return pause_end_ != never ? Watch{.deadline = pause_end_} : copy_.watch();
}

std::string_view ReplicationSource::restart_reason() const {
  const auto is_due = [](Instant time) { return time != never && Clock::now() >= time; };
  if (!is_caught_up_) {
    const bool needs_jobs = restarts_.is_far_behind &&
                            is_due(behind_since_ + timeouts::scaled(timeouts::behind)) &&
                            restarts_.is_far_behind();
    return needs_jobs ? "decode the backlog with jobs" : "";
  }
  if (reassembler_ != nullptr && reassembler_->is_in_use()) return {};
  if (is_due(stream_again_at_)) return "have open transactions streamed again";
  if (had_large_message_ && is_due(restarts_.earliest))
    return "give back the memory of a large message";
  return {};
}

void ReplicationSource::confirm(const Status& status) {
  if (!status.is_heartbeat) {
    log::debug("confirming write up to {}, flush to {} (slot {})",
               status.written.text_for(start_.server_version),
               status.durable.text_for(start_.server_version), slot_);
  }
  copy_.send(pg::encode({status.written, status.durable, status.reply_requested},
                        std::chrono::system_clock::now(), copy_.dialect()));
}

}  // namespace walcat::source
