#pragma once

#include <optional>
#include <string_view>

#include "walcat/base/interface.hpp"
#include "walcat/base/lsn.hpp"
#include "walcat/base/poller.hpp"
#include "walcat/catalog/streamed.hpp"

namespace walcat::plugin {

/// Asks the server whether it may have streamed a committed transaction wrongly.
class Audit : public Interface {
 public:
  virtual void ask(catalog::Streamed transaction) = 0;
  /// Returns false until the answer is there. Throws `cannot_reassemble` if that leaves a doubt.
  virtual bool has_passed() = 0;
  virtual Watch watch() const = 0;
};

/// Keeps the transactions that a plugin streams while they are open. At a commit, it gives the
/// messages that the plugin would have sent without streaming. It lasts for one connection.
class Reassembler : public Interface {
 public:
  struct Message {
    Lsn lsn;
    /// Valid until the next call.
    std::string_view bytes;
  };

  /// Returns false if the message is to be passed on as it is. Call it only once `next` has given
  /// nothing, and awaits nothing. Throws `cannot_reassemble` if the stream has to be read again
  /// without streaming.
  virtual bool take(Lsn lsn, std::string_view message) = 0;
  /// The next message of the transaction that has just committed. Throws as `take` does.
  virtual std::optional<Message> next() = 0;
  /// What `next` waits for, if anything.
  virtual std::optional<Watch> awaited() const = 0;
  /// Whether it keeps any transaction.
  virtual bool is_in_use() const = 0;
  /// Whether the server is sending changes that may never commit.
  virtual bool is_in_block() const = 0;
};

}  // namespace walcat::plugin
