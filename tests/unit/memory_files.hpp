#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "walcat/base/file_system.hpp"

namespace walcat::test {

/// Thrown by the step at which the machine or the process dies.
struct Crash : std::exception {};

/// One directory in memory, which knows what has been synced and can forget the rest.
class MemoryFiles final : public FileSystem {
 public:
  /// What a power cut leaves of the writes and renames that were not synced.
  enum class Survivors : std::uint8_t {
    nothing,
    all_names,  ///< But no data.
    checkpoint_names,
    other_names,
    sizes,  ///< All names, and zeros in place of the data.
    ends,   ///< All names and data, but for a hole where the data that was not synced begins.
  };

  std::unique_ptr<File> open(const std::string& path, OpenMode mode) override;
  std::optional<FileId> identify(const std::string& path) override;
  void rename(const std::string& from, const std::string& to) override;
  void remove(const std::string& path) override;
  void sync_directory_of(const std::string& path) override;
  std::vector<std::string> siblings(const std::string& path) override;

  /// Lets this many more changes happen, and crashes at the next.
  void crash_after(std::optional<int> steps) { steps_left_ = steps; }
  /// The same, but that one change fails as on a full disk.
  void fail_after(int steps) { steps_to_failure_ = steps; }
  void cut_power(Survivors survivors);
  /// Turns one of the syncs into a lie: "file PATH" or "directory PATH".
  void skip_sync(std::string which) { skipped_sync_ = std::move(which); }

  /// A file that is safely on the disk.
  void plant(const std::string& path, const std::string& content);
  std::string content(const std::string& path) const;
  std::uint64_t bytes_written() const { return bytes_written_; }
  int truncations() const { return truncations_; }

 private:
  class OpenFile;
  struct Inode {
    std::uint64_t number = 0;
    std::string cached;
    std::string synced;
  };
  using Directory = std::map<std::string, std::shared_ptr<Inode>>;

  void step();

  Directory names_;
  Directory synced_names_;
  std::uint64_t inodes_ = 0;
  std::optional<int> steps_left_;
  std::optional<int> steps_to_failure_;
  std::uint64_t bytes_written_ = 0;
  std::string skipped_sync_;
  int truncations_ = 0;
};

}  // namespace walcat::test
