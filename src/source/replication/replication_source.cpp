#include "walcat/source/replication/replication_source.hpp"

#include "walcat/base/log.hpp"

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
  const pg::Frame frame = pg::parse_frame(*bytes);
  if (const auto* data = std::get_if<pg::XLogData>(&frame)) {
    constexpr std::size_t large = std::size_t{32} << 20U;
    had_large_message_ = had_large_message_ || bytes->size() >= large;
    is_caught_up_ = false;
    pacer_.note_message(bytes->size(), data->sent);
    return describe(*data);
  }
  return describe(std::get<pg::Keepalive>(frame));
}

Message ReplicationSource::describe(const pg::XLogData& data) {
  using change::Role;
  const plugin::Boundaries& boundaries = receiver_.boundaries;
  Message message{.lsn = data.start, .bytes = data.payload};
  last_ = data;
  omitted_ = {};
  if (boundaries.known()) message.role = boundaries.role_of(data.payload);
  message.is_output = message.role != Role::metadata || receiver_.handler == nullptr;
  if (message.role != Role::change && boundaries.commit_end_of != nullptr) {
    const plugin::CommitEndField field = boundaries.commit_end_of(data.payload);
    message.commit_end = field.end;
    if (boundaries.commit_end_option) omitted_ = field;
  }
  if (boundaries.changes_in == nullptr) {
    message.changes = message.role == Role::change ? 1 : 0;
  } else if (receiver_.counts_changes) {
    message.changes = boundaries.changes_in(data.payload);
  }
  return message;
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

void ReplicationSource::accept() {
  const std::string_view bytes = last_.payload;
  if (receiver_.handler != nullptr) {
    receiver_.handler->take(last_.start, bytes);
  } else {
    receiver_.out.write(
        {bytes.substr(0, omitted_.offset), bytes.substr(omitted_.offset + omitted_.size)});
  }
}

Watch ReplicationSource::watch() const {
  return pause_end_ != never ? Watch{.deadline = pause_end_} : copy_.watch();
}

bool ReplicationSource::wants_restart() const {
  return had_large_message_ && is_caught_up_ && Clock::now() >= receiver_.earliest_restart;
}

void ReplicationSource::confirm(const Status& status) {
  if (!status.is_heartbeat) {
    log::debug("confirming write up to {}, flush to {} (slot {})", status.written.text(),
               status.durable.text(), slot_);
  }
  copy_.send(pg::encode({status.written, status.durable, status.reply_requested},
                        std::chrono::system_clock::now()));
}

}  // namespace walcat::source
