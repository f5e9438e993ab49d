#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "walcat/base/file_system.hpp"
#include "walcat/base/interface.hpp"
#include "walcat/sink/sink.hpp"

namespace walcat::sink {

/// The file that a stream goes to, with or without a checkpoint. Calls block. A call that throws
/// `write` may be repeated.
class Output : public Interface {
 public:
  Output(FileSystem& files, std::string path) : files_(files), path_(std::move(path)) {}

  // As in Sink.
  virtual Traits traits() const { return {}; }
  virtual std::optional<Stored> take_stored() { return std::nullopt; }
  virtual void open(const ResumePoint& point, const SourceStates& changes,
                    const LineShapes& shapes) = 0;
  virtual void mark(const Mark& mark, const SourceStates& changes) = 0;
  virtual void retract() = 0;
  virtual void sync() = 0;

  /// Writes at least one byte, and returns how many.
  virtual std::size_t write(std::string_view bytes) = 0;
  /// After a failed write, removes the last `size` bytes, all of which follow the last mark.
  /// False if they stay.
  virtual bool unwrite(std::uint64_t size) = 0;
  /// If not, what is written is as safe as it will get.
  virtual bool needs_syncs() const = 0;

  /// Valid once open.
  File& file() const { return *file_; }
  /// Up to the last byte written.
  virtual std::uint64_t size() const = 0;
  /// Whether the file may be left for a successor, given that its last byte is at a mark.
  virtual bool can_be_left() const { return true; }
  /// Leaves the file, which has been synced, for the one that now has its name.
  virtual void open_successor() = 0;

 protected:
  /// Makes the file's data and name durable, as far as they are not.
  void sync_file();
  Error deleted_error() const;
  /// If an earlier run left the file in the middle of a line, mends that and warns. A last line
  /// that is plainly unfinished is removed, and any other gets its newline. `reader` is the same
  /// file, open for reading.
  void end_last_line(const File& reader, LinePrefixes prefixes);

  FileSystem& files_;
  std::string path_;
  std::unique_ptr<File> file_;
  bool opened_ = false;
  bool data_unsynced_ = false;
  bool name_unsynced_ = false;
};

}  // namespace walcat::sink
