#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "walcat/base/clock.hpp"
#include "walcat/base/error.hpp"
#include "walcat/base/interface.hpp"
#include "walcat/base/waiter.hpp"
#include "walcat/catalog/catalog.hpp"
#include "walcat/value/literal.hpp"

namespace walcat::catalog {

using Time = std::chrono::sys_time<std::chrono::microseconds>;
/// Time zones change their offset on the quarter hour.
using QuarterHours = std::chrono::duration<std::int64_t, std::ratio<900>>;

/// What has to be read besides names, columns, partitions and keys.
struct Needs {
  bool types = false;
  bool defaults = false;
  /// How the defaults are printed.
  value::Styles styles = value::Styles::users;
  std::vector<std::string> publications;
};

/// What one look has to find out besides what has changed.
struct Request {
  /// Types to read even if no table uses them any more.
  std::set<TypeKey> types;
  bool origins = false;
  /// Asks for the time zone's UTC offsets during the 24 hours from this time.
  std::optional<QuarterHours> utc_offsets_from;
  /// A transaction whose commit the last look did not see.
  Xid awaited = 0;
};

struct Answer {
  Update update;
  Time time;
  std::map<std::string, std::uint32_t> origins;
  /// The offsets of the time zone that walcat's sessions get.
  std::map<QuarterHours, std::chrono::seconds> utc_offsets;
  /// The awaited commit is still not visible, but has changed no table's definition.
  bool awaited_has_no_ddl = false;
  /// How long the server worked on the look.
  Duration cost{};
};

/// Looks at the catalog in the background, one request at a time. No call blocks.
class Reader : public Interface {
 public:
  virtual void ask(const Request& request) = 0;
  /// The answer, once it has come. Throws if the request has failed.
  virtual std::optional<Answer> take() = 0;
  /// Fires when the answer has come.
  virtual Watch watch() const = 0;
};

/// Decides when to read the catalog (take a "look"). A call that needs a look asks for one and
/// throws NotReady. If that look fails, the repeated call throws the look's error.
class Tracker {
 public:
  explicit Tracker(Reader& reader, std::function<Instant()> now = Clock::now)
      : reader_(reader), now_(std::move(now)) {}

  Catalog& catalog() { return catalog_; }
  const Catalog& catalog() const { return catalog_; }

  /// Call this when the reader has restarted, perhaps on another server. The catalog is kept.
  void restart();

  /// Applies the reader's answer, if it has come.
  void poll() {
    if (is_reading_) take_answer();
  }
  /// Applies a look that did not come from the reader, such as a snapshot's.
  void apply(Answer answer);

  /// Throws NotReady until a look shows the transaction as committed. A commit can be streamed
  /// before other sessions see it, and may be waiting for walcat as its synchronous standby. So
  /// this gives up after a short time. See `misses_ddl_of`.
  void require(const Moment& moment);
  /// Whether `require` has given up on this transaction, whose DDL the catalog may therefore lack.
  bool misses_ddl_of(Xid xid) const { return xid != 0 && xid == awaited_.xid && awaited_.given_up; }

  void require(const std::set<TypeKey>& types);
  /// 0 if the replication origin no longer exists.
  std::uint32_t origin_id(const std::string& name);
  std::chrono::seconds utc_offset(Time time);
  /// The server's time at the last look.
  Time time() const { return time_; }

  /// Polls, and asks for a look if the last one is `interval` old, or older if looks are costly for
  /// the server. If a look has failed, returns its error once.
  std::optional<Error> keep_up(Duration interval);
  /// Fires when `keep_up` should be called again.
  Watch watch(Duration interval) const;

  /// Makes `keep_up` ask as soon as the server can afford it. Returns the value that `looks()` will
  /// have once a look that began after this call has finished.
  std::uint64_t hurry();
  std::uint64_t looks() const { return looks_; }

 private:
  /// A commit that a look did not see.
  struct Awaited {
    Xid xid = 0;
    Instant deadline = never;
    bool is_over = false;
    bool given_up = false;
  };

  [[noreturn]] void wait_for_look();
  void ask(bool is_demanded);
  void take_answer();
  Instant next_look(Duration interval) const;

  Reader& reader_;
  std::function<Instant()> now_;
  Catalog catalog_;

  Request request_;
  bool is_reading_ = false;
  /// The stream is waiting for the current look, or was waiting for the look that failed.
  bool is_demanded_ = false;
  bool is_urgent_ = false;
  std::optional<Error> failure_;
  bool is_reported_ = false;
  /// The last look was taken after the reader's latest restart.
  bool is_current_ = false;
  std::uint64_t looks_ = 0;
  Instant answered_at_;
  Duration cost_{};
  Awaited awaited_;

  Time time_;
  std::map<std::string, std::uint32_t> origins_;
  std::map<QuarterHours, std::chrono::seconds> utc_offsets_;
};

}  // namespace walcat::catalog
