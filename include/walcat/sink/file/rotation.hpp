#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "walcat/base/clock.hpp"
#include "walcat/base/file_system.hpp"

namespace walcat::sink {

/// Which rotated files are kept: the last so many, or those up to this age. With both 0, all.
struct Retention {
  std::size_t files = 0;
  Duration age{};

  explicit operator bool() const { return files != 0 || age != Duration::zero(); }
};

/// Zero switches a limit off.
struct RotationSettings {
  std::uint64_t size = 0;
  Duration interval{};
  Retention retention;

  explicit operator bool() const { return size != 0 || interval != Duration::zero(); }
};

/// Decides when the output file is due to be replaced, renames it, and removes old ones.
class Rotation {
 public:
  Rotation(FileSystem& files, std::string path, const RotationSettings& limits)
      : files_(&files), path_(std::move(path)), limits_(limits) {}

  /// A file is now being written, which may have content from an earlier run.
  void begin(const FileId& file, std::uint64_t size);
  void note_size(std::uint64_t size);

  /// How many more bytes make the file due.
  std::uint64_t room() const;
  /// When `due` or `is_time_to_remove` becomes true, even if nothing is written.
  std::optional<WallClock::time_point> deadline() const;
  bool due() const;

  /// Whether `file` still has the name that the user gave.
  bool has_name(const FileId& file) const;
  /// Gives the file a name that sorts after those of its predecessors.
  void rename();

  bool is_time_to_remove() const { return next_removal_ && *next_removal_ <= WallClock::now(); }
  /// Removes the rotated files that are beyond the retention, except `current`. No checkpoint may
  /// name one of the others. A failure is only a warning.
  void remove_old_files(const FileId& current);

 private:
  /// When the file's age makes it due. An empty file does not age.
  std::optional<WallClock::time_point> expiry() const;
  /// The rotated files by their numbers. One that the user has compressed has a longer name.
  std::multimap<std::uint64_t, std::string> rotated_files() const;

  FileSystem* files_;
  std::string path_;
  RotationSettings limits_;
  std::uint64_t size_ = 0;
  WallClock::time_point first_write_;
  /// The highest number in the name of a rotated file, once the folder has been searched.
  std::optional<std::uint64_t> last_number_;
  std::optional<WallClock::time_point> next_removal_;
  bool has_warned_ = false;
};

}  // namespace walcat::sink
