#pragma once

#include <algorithm>
#include <string>

#include "walcat/base/waiter.hpp"
#include "walcat/pg/replication/copy_stream.hpp"
#include "walcat/source/replication/message_receiver.hpp"
#include "walcat/source/replication/resume_planner.hpp"
#include "walcat/source/stream_tail.hpp"

namespace walcat::source {

/// Finds out whether a server whose slot is behind our position still has the history that we read.
/// A crash leaves the slot behind and the history intact. A restored copy of the server has the
/// same identifier and timeline, and may have written other WAL up to our position.
class HistoryCheck {
 public:
  /// Call this for each new connection. Once checked, a server needs no check until it restarts.
  void note_server(pg::Connection& connection);
  bool is_due(const StreamTail& tail, Lsn slot) const {
    return is_due_ && start_of(tail, slot) < tail.end;
  }
  static Lsn start_of(const StreamTail& tail, Lsn slot) { return std::max(tail.begin, slot); }

  /// Reads a stream from `start_of` to the tail's end, and ends it. Writes and confirms nothing.
  void replay(pg::CopyStream& copy, MessageReceiver receiver, const StreamTail& tail, Lsn slot);
  /// Empty if `replay` has not run on this server.
  const Replay& result() const { return result_; }

  /// Records that streaming goes on from this server, whatever the check has found.
  void note_streaming() {
    is_due_ = false;
    if (!result_.difference.empty()) result_ = {};
  }

 private:
  std::string server_start_;
  bool is_due_ = true;
  Replay result_;
};

}  // namespace walcat::source
