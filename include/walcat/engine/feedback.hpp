#pragma once

#include <optional>

#include "walcat/engine/source_set.hpp"

namespace walcat::engine {

/// Reports the sink's progress to one connection's stream. It starts syncs, sends status packets,
/// and decides when the stream is over.
class Feedback : private Parts {
 public:
  Feedback(source::Source& stream, const SourceSet& sources, const Parts& parts)
      : Parts(parts), stream_(stream), sources_(sources), last_exchange_(waiter_.now()) {}

  /// Does what is due after a poll of the sink. Returns when more may be due, or nothing once the
  /// stream has finished, the output has stalled or the sink has failed.
  std::optional<Instant> step();
  bool stalled() const { return stalled_; }
  bool restarts() const { return restarts_; }

  /// Sends the last status, if `confirm`, and closes the stream.
  void close(Instant deadline, bool confirm);

 private:
  void finish_if_due();
  bool has_finished(Instant now) const;
  /// Until this time, new output is not confirmed: a stop signal may have killed its reader too.
  Instant settled_at() const;
  /// When to ask the server how far it is.
  Instant next_reply_request() const;
  Instant stall_time() const;
  void send_status(bool is_last);

  source::Source& stream_;
  const SourceSet& sources_;

  /// When the stream began, last had an event, or was last asked for a reply.
  Instant last_exchange_;
  Instant last_contact_;
  std::optional<sink::Finish> finish_;
  bool stalled_ = false;
  bool restarts_ = false;
  Lsn reported_;
};

}  // namespace walcat::engine
