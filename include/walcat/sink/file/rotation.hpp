#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "walcat/base/clock.hpp"
#include "walcat/base/file_system.hpp"

namespace walcat::sink {

/// Zero switches a limit off.
struct RotationSettings {
  std::uint64_t size = 0;
  Duration interval{};

  explicit operator bool() const { return size != 0 || interval != Duration::zero(); }
};

/// Decides when the output file is due to be replaced, and renames it.
class Rotation {
 public:
  Rotation(FileSystem& files, std::string path, const RotationSettings& limits)
      : files_(&files), path_(std::move(path)), limits_(limits) {}

  /// A file is now being written, which may have content from an earlier run.
  void begin(const FileId& file, std::uint64_t size);
  void note_size(std::uint64_t size);

  /// How many more bytes make the file due.
  std::uint64_t room() const;
  /// When the file's age makes it due. An empty file does not age.
  std::optional<WallClock::time_point> deadline() const;
  bool due() const;

  /// Whether `file` still has the name that the user gave.
  bool has_name(const FileId& file) const;
  /// Gives the file a name that sorts after those of its predecessors.
  void rename();

 private:
  std::uint64_t highest_number_in_folder() const;

  FileSystem* files_;
  std::string path_;
  RotationSettings limits_;
  std::uint64_t size_ = 0;
  WallClock::time_point first_write_;
  /// The highest number in the name of a rotated file, once the folder has been searched.
  std::optional<std::uint64_t> last_number_;
};

}  // namespace walcat::sink
