#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "walcat/sink/file/checkpoint.hpp"
#include "walcat/sink/file/output.hpp"

namespace walcat::sink {

/// The file of --exactly-once. A sync makes the data durable and then a checkpoint for it; only
/// after that is the position confirmed. A new run goes on at the checkpoint's offset, over
/// whatever the last one wrote beyond it, and cuts the file only where the two differ.
class CheckpointedOutput final : public Output {
 public:
  /// Changes nothing. Throws `refused` if the file cannot be continued.
  CheckpointedOutput(FileSystem& files, std::string path, const std::string& slot,
                     const std::vector<std::string>& options,
                     const std::vector<std::string>& free_options = {});

  Traits traits() const override { return {.stores_resume_point = true}; }
  std::optional<Stored> take_stored() override { return std::exchange(found_, std::nullopt); }
  void open(const ResumePoint& point, const SourceStates& changes,
            const LineShapes& shapes) override;
  void mark(const Mark& mark, const SourceStates& changes) override;
  void retract() override;
  void sync() override;

  std::size_t write(std::string_view bytes) override;
  /// The bytes stay, because they will be completed, and truncating makes `tail -F` start over.
  bool unwrite(std::uint64_t /*size*/) override { return false; }
  bool needs_syncs() const override { return true; }

  std::uint64_t size() const override { return offset_; }
  /// What follows a provisional point may yet have to be cut out.
  bool can_be_left() const override { return offset_ == size_ && !marked_.point.is_provisional(); }
  void open_successor() override;

 private:
  /// Puts the mark after all that `file` holds.
  void keep_content(const File& file);
  void go_to_mark();
  void begin_provisional(bool again);
  void cut(std::uint64_t size);
  /// Like `cut`, but the bytes may be the only copy of a change, so they are kept beside the file.
  void cut_and_keep(std::uint64_t size);
  /// Copies the file's end to a new file, and returns its path.
  std::string copy_aside(std::uint64_t from, std::string_view extension);
  void require_undisturbed() const;

  ResumeFile checkpoint_;
  std::optional<Stored> found_;

  RowLines row_lines_;

  std::optional<Checkpoint> stored_;  ///< The last checkpoint that this run stored, or else found.
  Checkpoint marked_;                 ///< What the next sync will store.
  StreamTail tail_;
  std::uint64_t offset_ = 0;  ///< Where the next byte goes.
  std::uint64_t size_ = 0;
  std::uint32_t crc_ = 0;  ///< Of the bytes before `offset_`.
};

}  // namespace walcat::sink
