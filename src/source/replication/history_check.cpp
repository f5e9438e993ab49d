#include "walcat/source/replication/history_check.hpp"

#include <utility>

#include <fmt/core.h>

#include "walcat/pg/replication/frames.hpp"
#include "walcat/pg/replication/system.hpp"

namespace walcat::source {
namespace {

struct Stretch {
  /// Empty if the stretch has no commit.
  StampedCommit last_commit;
  /// A plugin may leave out the begin and the commit around logical messages.
  bool has_loose_messages = false;
};

/// Reads the transactions that end after `begin`, and not after `end`.
Stretch read_stretch(pg::CopyStream& copy, MessageReceiver& receiver, Lsn begin, Lsn end) {
  CommitStamper stamper;
  Stretch stretch;
  while (stretch.last_commit.end != end) {
    const pg::Frame frame = copy.await_frame();
    if (const auto* keepalive = std::get_if<pg::Keepalive>(&frame)) {
      if (keepalive->wal_end >= end) break;
      continue;
    }
    const auto& data = std::get<pg::XLogData>(frame);
    const Message message = receiver.describe(data.start, data.payload);
    if (message.position() > end) break;
    if (message.role == change::Role::end && message.position() > begin) {
      stretch.last_commit = stamper.finish(message);
    } else if (message.role != change::Role::metadata) {
      stamper.note(message, hash_of(message));
      if (!stamper.has_begun()) stretch.has_loose_messages = true;
    }
  }
  return stretch;
}

std::string difference_between(const StampedCommit& ours, const StampedCommit& theirs) {
  if (ours == theirs) return {};
  if (theirs.end > ours.end) {
    return fmt::format("the server has a commit at {} that was not there before",
                       theirs.end.text());
  }
  return fmt::format("the commit at {} {}", ours.end.text(),
                     ours.end == theirs.end ? "has come back different" : "is gone");
}

}  // namespace

void HistoryCheck::note_server(pg::Connection& connection) {
  const std::string start = pg::read_start_time(connection);
  if (std::exchange(server_start_, start) == start) return;
  is_due_ = true;
  result_ = {};
}

void HistoryCheck::replay(pg::CopyStream& copy, MessageReceiver receiver, const StreamTail& tail,
                          Lsn slot) {
  const Lsn begin = start_of(tail, slot);
  const StampedCommit ours = tail.commit.end > begin ? tail.commit : StampedCommit{};
  const Stretch theirs = read_stretch(copy, receiver, begin, tail.end);
  copy.end(never);
  result_ = {.position = tail.end,
             .quiet_since = theirs.has_loose_messages ? tail.end : std::max(begin, ours.end),
             .difference = difference_between(ours, theirs.last_commit)};
  is_due_ = false;
}

}  // namespace walcat::source
