#pragma once

#include <optional>
#include <string>

#include "walcat/base/clock.hpp"
#include "walcat/base/lsn.hpp"
#include "walcat/cli/output_settings.hpp"
#include "walcat/report/log.hpp"
#include "walcat/sink/command/settings.hpp"
#include "walcat/sink/file/rotation.hpp"
#include "walcat/sink/kafka/settings.hpp"
#include "walcat/target/settings.hpp"

namespace walcat::cli {

struct MonitorSettings {
  report::LogFormat log_format = report::LogFormat::text;
  /// Unset if the user has not said.
  std::optional<bool> progress;
  /// HOST:PORT, or empty.
  std::string metrics_address;
};

struct BackfillSettings {
  bool is_on = false;
  bool reloads_stale = false;
  /// Rows a second; 0 for no limit.
  std::uint64_t rate = 0;
  std::string state_file;
};

/// What the options say about --start. Zero switches an interval or a timeout off.
struct StreamSettings {
  std::string file;
  // Each takes the place of the file.
  std::optional<sink::kafka::Settings> kafka;
  std::optional<sink::command::Settings> exec;
  std::optional<target::Settings> target;
  OutputSettings output;
  Lsn start;
  Lsn end;
  Duration fsync_interval = std::chrono::seconds{10};
  Duration status_interval = std::chrono::seconds{10};
  Duration stall_timeout = std::chrono::seconds{60};
  /// How many connections may decode a backlog in the walsender's place.
  std::size_t jobs = 0;
  /// The most bytes of open transactions to keep on disk; nothing unless the user has said.
  std::optional<std::uint64_t> spool_size;
  /// --to: the slot is there for this destination alone.
  bool keeps_copy = false;
  /// A destination that has no position yet must not take a slot that exists.
  bool needs_new_slot = false;
  bool loop = true;
  bool exactly_once = false;
  bool snapshot = false;
  /// End once all that was committed before the start is delivered. A peek does too.
  bool drain = false;
  bool peek = false;
  /// The slot is dropped when its connection ends.
  bool temporary = false;
  /// A person is looking on, through --watch.
  bool is_watched = false;
  Lsn accepted_gap;
  BackfillSettings backfill;
  sink::RotationSettings rotation;
  MonitorSettings monitoring;

  /// Whether the run does pg_recvlogical's job: it passes the plugin's output to a file or a pipe,
  /// and stores nothing else. Scripts rely on how that program treats its connection.
  bool is_plain_run() const {
    return output.is_plain() && !kafka && !exec && !exactly_once && backfill.state_file.empty();
  }
  /// Whether the run is over once it has delivered the backlog.
  bool ends_with_backlog() const { return drain || peek; }
  /// Whether a later run takes up the slot where this one leaves it.
  bool has_next_run() const { return !peek && !temporary; }
  bool syncs() const { return fsync_interval != Duration::zero(); }
};

}  // namespace walcat::cli
