#pragma once

#include <memory>
#include <optional>

#include "walcat/sink/file/output.hpp"
#include "walcat/sink/file/rotation.hpp"
#include "walcat/sink/lines.hpp"

namespace walcat::sink {

/// Puts lines into an output, and moves on to a new file between transactions. Calls block. A call
/// that throws `write` removes a half-written line if it can, and may be repeated.
class FileWriter {
 public:
  FileWriter(std::unique_ptr<Output> output, Rotation rotation)
      : output_(std::move(output)), rotation_(std::move(rotation)) {}

  // As in Sink.
  void open(const ResumePoint& point, const SourceStates& changes, const LineShapes& shapes);
  void retract();
  void sync();

  /// The file may have been renamed. Goes on under its old name from the next mark.
  void reopen();

  /// Consumes the lines and their marks.
  void write(Lines& lines);
  /// After a failed write, removes the unfinished transaction, which the next run sends whole.
  void give_up();

  /// When `switch_file_if_due` has work, even if nothing is written until then.
  std::optional<WallClock::time_point> deadline() const;
  void switch_file_if_due();

  const Mark& accepted() const { return accepted_; }
  const Mark& durable() const { return durable_; }

 private:
  void write_bytes(Lines& lines, std::size_t size);
  bool between_transactions() const;
  FileId file_id() const { return output_->file().status().id; }

  std::unique_ptr<Output> output_;
  Rotation rotation_;
  bool opened_ = false;
  bool reopen_wanted_ = false;
  std::uint64_t unmarked_ = 0;
  std::uint64_t in_cache_only_ = 0;
  /// Of the marks that the output has not been given. A failed write loses those that it passed.
  SourceStates changes_;
  Mark accepted_;
  Mark durable_;
};

}  // namespace walcat::sink
