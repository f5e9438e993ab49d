#include "walcat/stream/relay.hpp"

#include <algorithm>
#include <functional>

#include "walcat/base/log.hpp"

namespace walcat::stream {

using plugin::Role;

namespace {

std::size_t extend_hash(std::size_t hash, const wire::XLogData& data) {
  constexpr std::size_t prime = 1'000'003;
  return (hash * prime) + (std::hash<std::string_view>{}(data.payload) ^ data.start.value());
}

}  // namespace

void Relay::resume(const Resumption& resumption, const Route& route, plugin::Translator* translator,
                   Instant now) {
  const Lsn position = resumption.source.place.position;
  const bool rewound = position < positions_.received();
  if (open_ && (rewound || !route.boundaries.known())) abandon_transaction();
  if (open_) open_->replayed = open_->replayed_hash = 0;
  unsettled_ = {};

  boundaries_ = route.boundaries;
  translator_ = translator;
  indivisible_ = route.indivisible || atomic_;
  requested_ = resumption.requested;
  backlog_end_ = resumption.wal_end;
  end_of_output_ = std::min(end_of_output_, position);
  sink_.open(resumption.source);
  if (rewound) sink_.mark(position);
  positions_.begin(position, resumption.slot, now);
}

void Relay::take(const wire::XLogData& data) {
  if (!boundaries_.known()) {
    pass_without_boundaries(data);
    return;
  }
  if (!end_position_ || data.start <= end_position_ || !may_stop_here()) pass(data);
  if (end_position_ && data.start >= end_position_ && may_stop_here()) {
    reach_end("WAL record at " + data.start.text());
  }
}

void Relay::take(const wire::Keepalive& keepalive) {
  if (replaying()) {
    // It had committed before we connected, so it would have come by now.
    if (backlog_end_ && keepalive.wal_end >= *backlog_end_) abandon_transaction();
  } else if (open_ && !open_->bracketed) {
    // Only between transactions does the server send one that asks for nothing, or a storm of
    // those that do, as it shuts down.
    constexpr int storm = 10;
    if (!keepalive.reply_requested || ++open_->pleas == storm) open_.reset();
  }
  if (!open_ && (outlet_.has_news() || keepalive.wal_end >= positions_.received())) {
    reach_boundary(keepalive.wal_end);
  }
  if (!open_ && draining() && keepalive.wal_end >= drain_end_) end_reached_by_ = "keepalive";
  if (end_position_ && keepalive.wal_end >= end_position_ && may_stop_here()) {
    reach_end("keepalive");
  }
}

Lsn Relay::goal() const {
  return end_position_ && drain_end_ ? std::min(end_position_, drain_end_)
                                     : std::max(end_position_, drain_end_);
}

void Relay::catch_up() {
  outlet_.catch_up();
  if (!unreached_end_ || outlet_.backed_up()) return;
  reach_boundary(*unreached_end_);
  unreached_end_.reset();
}

void Relay::give_up() {
  if (std::exchange(unreached_end_, std::nullopt)) open_ = Transaction{};
  if (outlet_.discard() && !exactly_once_) sink_.retract();
}

// The server resends every transaction that commits at or after a position. So a message's LSN is
// safe to resume from, but only once all messages with that LSN have come: it may be a commit's
// end.
void Relay::pass_without_boundaries(const wire::XLogData& data) {
  if (data.start && data.start != unsettled_) reach_boundary(std::exchange(unsettled_, data.start));

  // A later LSN is all that tells of a later commit.
  const bool drained = draining() && data.start > drain_end_;
  if (!drained && (!end_position_ || data.start <= end_position_)) {
    write(data, Role::change);
    // As under pg_recvlogical, the first message at --endpos is the last.
    reach_boundary(data.start == end_position_ ? data.start : Lsn{});
    end_of_output_ = std::max(end_of_output_, unsettled_);
  }
  if (drained || (end_position_ && data.start >= end_position_)) {
    end_reached_by_ = "WAL record at " + data.start.text();
  }
}

void Relay::pass(const wire::XLogData& data) {
  const Role role = boundaries_.role_of(data.payload);
  if (role == Role::metadata && translator_ != nullptr) {
    write(data, role);  // Also during a replay: it makes no output, and later changes may need it.
    return;
  }
  const plugin::Stamp stamp = boundaries_.stamp_of != nullptr && role != Role::change
                                  ? boundaries_.stamp_of(data.payload)
                                  : plugin::Stamp{};
  const Lsn position = std::max(data.start, stamp.end);
  // A transaction that was prepared before the slot could decode that comes whole with its COMMIT
  // PREPARED. Its PREPARE has an old LSN, and is no place to resume.
  const bool ends = role == Role::end && position > std::max(positions_.received(), requested_);
  if (skip_replay(data, role, ends)) return;

  write(data, role, boundaries_.stamp_option ? stamp : plugin::Stamp{});
  if (ends) {
    open_.reset();
    unreached_end_ = position;
    if (draining() && position >= drain_end_) end_reached_by_ = "commit at " + position.text();
    catch_up();
  } else if (role != Role::metadata) {
    if (!open_) open_ = Transaction{.first_hash = extend_hash(0, data)};
    open_->hash = extend_hash(open_->hash, data);
    open_->replayed = ++open_->changes;
    open_->pleas = 0;
    open_->highest_lsn = std::max(open_->highest_lsn, data.start);
    if (role != Role::change) open_->bracketed = role == Role::begin;
  }
}

bool Relay::skip_replay(const wire::XLogData& data, Role role, bool ends) {
  if (!open_ || !replaying()) return false;
  if (role == Role::metadata) return true;
  open_->replayed_hash = extend_hash(open_->replayed_hash, data);
  if (open_->replayed == 0 && open_->replayed_hash != open_->first_hash) {
    abandon_transaction();
    return false;
  }
  ++open_->replayed;
  if (!ends && (replaying() || open_->replayed_hash == open_->hash)) return true;

  const std::uint64_t written = open_->changes;
  retract_transaction();
  throw Error{ErrorKind::disconnected,
              fmt::format("the transaction that was cut short after {} messages has come back "
                          "different, and has to be read again, whole",
                          written)};
}

void Relay::write(const wire::XLogData& data, Role role, const plugin::Stamp& omitted) {
  const std::uint64_t records = outlet_.records();
  const std::string_view message = data.payload;
  if (translator_ != nullptr) {
    translator_->take(data.start, message);
  } else {
    outlet_.write(
        {message.substr(0, omitted.offset), message.substr(omitted.offset + omitted.size)});
  }
  if (!watched_ || outlet_.records() == records) return;
  if (boundaries_.changes_in != nullptr) {
    changes_ += boundaries_.changes_in(message);
  } else if (role == Role::change) {
    ++changes_;
  }
}

void Relay::reach_end(std::string cause) {
  end_reached_by_ = std::move(cause);
  // As pg_recvlogical does, confirm into the transaction that is cut. It still comes again, but
  // those that --startpos skipped do not. A checkpoint has to stay before it.
  if (!open_ || exactly_once_) return;
  reach_boundary(open_->highest_lsn);
  open_.reset();
}

void Relay::reach_boundary(Lsn position) {
  positions_.receive(position);
  const Lsn received = positions_.received();
  sink_.mark(received);
  if (outlet_.take_news()) end_of_output_ = received;
  if (backlog_end_ && position >= *backlog_end_) {
    // All that an earlier run can have written has come again. What is left of it is debris.
    backlog_end_.reset();
    sink_.retract();
  }
}

void Relay::abandon_transaction() {
  log::warn("the server no longer has the transaction that was cut short after {} messages",
            open_ ? open_->changes : 0);
  retract_transaction();
}

void Relay::retract_transaction() {
  open_.reset();
  outlet_.discard();
  outlet_.take_news();
  sink_.retract();
}

}  // namespace walcat::stream
