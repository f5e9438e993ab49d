#include "walcat/source/replication/replication_source.hpp"

#include "walcat/base/log.hpp"
#include "walcat/base/timeouts.hpp"

namespace walcat::source {

std::optional<Event> ReplicationSource::next() {
  if (pause_end_ != never) {
    if (Clock::now() < pause_end_) return std::nullopt;
    pause_end_ = never;
  }
  const std::optional<std::string_view> bytes = copy_.receive();
  if (!bytes) {
    pause_end_ = expiry(Clock::now(), pacer_.pause());
    return std::nullopt;
  }
  const pg::Frame frame = pg::parse_frame(*bytes, copy_.dialect());
  if (const auto* data = std::get_if<pg::XLogData>(&frame)) {
    constexpr std::size_t large = std::size_t{32} << 20U;
    had_large_message_ = had_large_message_ || bytes->size() >= large;
    if (std::exchange(is_caught_up_, false)) behind_since_ = Clock::now();
    const Message message = receiver_.describe(data->start, data->payload);
    pacer_.note_message(bytes->size(), data->sent, message.role);
    return message;
  }
  return describe(std::get<pg::Keepalive>(frame));
}

Keepalive ReplicationSource::describe(const pg::Keepalive& keepalive) {
  if (!keepalive.reply_requested) {
    is_caught_up_ = true;
    pacer_.note_caught_up();
  }
  return {.wal_end = keepalive.wal_end,
          .reply_requested = keepalive.reply_requested,
          .answer_wanted = copy_.awaits_answer_to_any_keepalive()};
}

Watch ReplicationSource::watch() const {
  return pause_end_ != never ? Watch{.deadline = pause_end_} : copy_.watch();
}

bool ReplicationSource::wants_restart() const {
  if (is_caught_up_) return had_large_message_ && Clock::now() >= restarts_.earliest;
  return restarts_.is_far_behind &&
         Clock::now() >= behind_since_ + timeouts::scaled(timeouts::behind) &&
         restarts_.is_far_behind();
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
