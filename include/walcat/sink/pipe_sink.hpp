#pragma once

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

  void open(const Source& /*source*/) override { wanted_ = true; }
  void write(const Record& record) override { lines_.append(record); }
  void mark(Lsn position) override { lines_.mark(position); }
  void retract() override { lines_.drop_unmarked(); }
  void sync() override;
  void assume_read() override { read_ = lines_.offset(); }
  void retry() override { state_.failure.reset(); }
  void halt() override;

  bool full() const override;
  State poll() override;
  Watch watch() const override;

 private:
  void connect();
  void write_what_fits();
  void note_reading();
  std::size_t room() const;
  std::size_t unread() const;
  short readiness() const;

  std::string path_;
  bool wanted_ = false;
  Descriptor pipe_;
  Lines lines_;
  std::uint64_t read_ = 0;
  std::uint64_t sync_offset_ = 0;
  Instant last_news_;
  State state_;
};

}  // namespace walcat::sink
