#pragma once

#include <optional>
#include <string>

#include "walcat/base/descriptor.hpp"
#include "walcat/sink/lines.hpp"
#include "walcat/sink/sink.hpp"

namespace walcat::sink {

/// Writes to a pipe, where durable means read.
///
/// Others may share the descriptor, so it stays blocking, and the sink writes only what is sure
/// to fit. The pipe then ends at a line's end unless a line is longer than PIPE_BUF.
class PipeSink final : public Sink {
 public:
  /// `path` names a pipe, or is "-" if standard output is one.
  explicit PipeSink(std::string path) : path_(std::move(path)) {}

  Traits traits() const override;
  void open(const Opening& opening) override;
  void write(const Record& record) override { lines_.append(record); }
  void mark(Lsn position) override { lines_.mark(position); }
  void retract() override { lines_.drop_unmarked(); }
  void sync() override;
  void finish(Finish why) override;
  /// A stream that did not get to its end must not have unread lines counted as read.
  void idle() override { finish_.reset(); }
  void retry() override { state_.failure.reset(); }
  void halt() override;
  void close() override;

  bool full() const override;
  State poll() override;
  Watch watch() const override;
  void watch_progress() override { watches_progress_ = true; }

 private:
  void connect();
  void write_what_fits();
  void note_reading();
  /// Ends the last sync if it waits only for a reader that has stopped reading.
  void give_up_on_idle_reader();
  std::size_t room() const;
  std::size_t unread() const;
  short readiness() const;

  std::string path_;
  bool wanted_ = false;
  Descriptor pipe_;
  Lines lines_;
  std::uint64_t read_ = 0;
  std::uint64_t sync_offset_ = 0;
  /// When a sync last began, or the reader last read.
  Instant last_activity_;
  /// Since when there has been something to read, and none of it has been read.
  Instant unread_since_ = never;
  std::optional<Finish> finish_;
  bool watches_progress_ = false;
  State state_;
};

}  // namespace walcat::sink
