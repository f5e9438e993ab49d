#pragma once

#include <optional>
#include <string>

#include "walcat/sink/lines.hpp"
#include "walcat/sink/pipe/channel.hpp"
#include "walcat/sink/pipe/reader.hpp"
#include "walcat/sink/sink.hpp"

namespace walcat::sink {

/// Writes to a pipe or a stream socket, where durable means read.
///
/// It writes only what is sure to fit, so the pipe ends at a line's end unless a line is longer
/// than PIPE_BUF.
class PipeSink final : public RecordSink {
 public:
  /// `path` names a pipe, or is "-" for standard output.
  explicit PipeSink(std::string path) : channel_(std::move(path)) {}

  Traits traits() const override;
  void open(const ResumePoint& point, const SourceStates& changes) override;
  void write(const Record& record) override { lines_.append(record); }
  void mark(const Mark& mark, const SourceStates& /*changes*/) override { lines_.mark(mark); }
  void retract() override { lines_.drop_unmarked(); }
  void sync(std::optional<Finish> finish) override;
  /// A stream that did not get to its end must not have unread lines counted as read.
  void idle() override { finish_.reset(); }
  void retry() override { state_.failure.reset(); }
  void halt() override;
  void close() override;

  bool full() const override;
  State poll(const Polling& polling) override;
  Watch watch() const override;

 private:
  void write_what_fits();
  void note_reading();
  /// Ends the last sync if the reader has stopped reading, and waiting for it may never end.
  void give_up_on_idle_reader();

  Channel channel_;
  bool wanted_ = false;
  Lines lines_;
  std::uint64_t read_ = 0;
  std::uint64_t sync_offset_ = 0;
  /// When a sync last began, or the reader last read.
  Instant last_activity_;
  /// Since when there has been something to read, and none of it has been read.
  Instant unread_since_ = never;
  Instant last_read_;
  /// The stream has come to its end, and the reader has only just read.
  bool is_settling_ = false;
  /// Known once the reader has been idle at the end position, and until it reads again.
  std::optional<Reader> reader_;
  std::optional<Finish> finish_;
  bool watches_progress_ = false;
  State state_;
};

}  // namespace walcat::sink
