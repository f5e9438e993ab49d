#pragma once

#include <memory>
#include <optional>
#include <string>

#include "walcat/sink/checkpoint.hpp"
#include "walcat/sink/output.hpp"
#include "walcat/sink/torn_line.hpp"

namespace walcat::sink {

/// The file of --exactly-once. A sync makes the data durable and then a checkpoint for it; only
/// after that is the position confirmed. A new run goes on at the checkpoint's offset, over
/// whatever the last one wrote beyond it, and cuts the file only where the two differ.
class CheckpointedOutput final : public Output {
 public:
  /// Changes nothing. Throws `refused` if the file cannot be continued.
  CheckpointedOutput(FileSystem& files, std::string path, const std::string& slot,
                     const OutputSettings& settings, LineOpenings openings = {});

  std::optional<Source> checkpoint() const override;
  void open(const Source& source) override;
  void mark(Lsn position) override;
  void retract() override;
  void sync() override;

  std::size_t write(std::string_view bytes) override;
  /// The bytes stay: they will be completed, and a cut makes `tail -F` start over.
  bool unwrite(std::uint64_t /*size*/) override { return false; }
  bool needs_syncs() const override { return true; }

  File& file() const override { return *file_; }
  std::uint64_t size() const override { return offset_; }
  /// An unconfirmed snapshot may yet have to be cut out.
  bool can_be_left() const override {
    return offset_ == size_ && marked_.source.snapshot != Source::Snapshot::unconfirmed;
  }
  void open_successor() override;

 private:
  std::unique_ptr<File> open_locked();
  /// Puts the mark after all that `file` holds.
  void keep_content(const File& file);
  void go_to_mark();
  void begin_snapshot(bool again);
  /// After a gap the server will not send again what lies beyond the checkpoint.
  void set_aside_the_rest();
  void cut(std::uint64_t size);
  void require_undisturbed() const;

  FileSystem& files_;
  std::string path_;
  LineOpenings openings_;
  std::unique_ptr<File> file_;
  bool opened_ = false;

  std::optional<Checkpoint> stored_;  ///< What this run has made durable, or before that, found.
  Checkpoint marked_;                 ///< What the next sync will store.
  std::uint64_t offset_ = 0;          ///< Where the next byte goes.
  std::uint64_t size_ = 0;
  std::uint32_t crc_ = 0;  ///< Of the bytes before `offset_`.
  bool data_unsynced_ = false;
  bool name_unsynced_ = false;
};

}  // namespace walcat::sink
