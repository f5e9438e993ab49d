#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "walcat/base/error.hpp"
#include "walcat/base/interface.hpp"

// Files behind an interface. kill -9 spares the page cache, so only a test file system that forgets
// unsynced data can show that no sync is missing.
namespace walcat {

using WallClock = std::chrono::system_clock;

/// How much of a large file to read at a time.
inline constexpr std::uint64_t read_step = std::uint64_t{1} << 20U;

/// Identifies a file on its file system, even after a rename or a reboot.
struct FileId {
  std::uint64_t inode = 0;
  /// The creation time, in nanoseconds since 1970, or 0 if the file system does not record it. The
  /// inode number is not enough, because a deleted file's number is reused.
  std::int64_t birth = 0;

  bool operator==(const FileId&) const = default;
};

struct FileStatus {
  FileId id;
  std::uint64_t size = 0;
  bool regular = true;
  bool deleted = false;
};

/// An open file. A failed `sync` throws the kind `sync`; other calls throw `write`.
class File : public Interface {
 public:
  virtual FileStatus status() const = 0;
  /// Returns fewer bytes only at the end of the file.
  virtual std::string read(std::uint64_t offset, std::size_t size) const = 0;
  /// Writes at least one byte, at the current offset, and returns how many.
  virtual std::size_t write(std::string_view bytes) = 0;
  virtual void seek(std::uint64_t offset) = 0;
  virtual void truncate(std::uint64_t size) = 0;
  /// Starts the writeback of what is written, so that `sync` has less to wait for, and takes all
  /// but the end of the file out of the cache.
  virtual void start_sync() {}
  virtual void sync() = 0;
  /// False if another process has the lock. Closing the file releases it.
  virtual bool try_lock() = 0;
};

enum class OpenMode : std::uint8_t {
  append,    ///< Creates the file if need be. "-" is standard output.
  update,    ///< For reading and writing; creates the file if need be.
  existing,  ///< Like `update`, but gives null if there is no file.
  read,      ///< Gives null if the file cannot be read. "-" is the file behind standard output.
  replace,   ///< Like `update`, but empties the file.
};

class FileSystem : public Interface {
 public:
  virtual std::unique_ptr<File> open(const std::string& path, OpenMode mode) = 0;
  virtual std::optional<FileId> identify(const std::string& path) = 0;
  virtual void rename(const std::string& from, const std::string& to) = 0;
  /// A file that is not there is no error.
  virtual void remove(const std::string& path) = 0;
  /// Makes the names in the directory that holds `path` durable.
  virtual void sync_directory_of(const std::string& path) = 0;
  /// The paths of all entries in the directory of `path`, with the directory spelled as in `path`.
  virtual std::vector<std::string> siblings(const std::string& path) = 0;
};

/// `permissions` are those of new files, before the umask.
std::unique_ptr<FileSystem> system_files(mode_t permissions);

void write_all(File& file, std::string_view bytes);

/// Replaces `path` atomically and durably: `fill` writes the file `draft_path`, which is then
/// synced and renamed. Returns the open file.
std::unique_ptr<File> replace_file(FileSystem& files, const std::string& path,
                                   const std::string& draft_path,
                                   const std::function<void(File&)>& fill);
void replace_file(FileSystem& files, const std::string& path, std::string_view content);

/// The S_IFMT bits of the file at `path`, where "-" is standard output. A missing file counts as a
/// regular file.
mode_t file_type(const std::string& path);

/// A path of the directory that holds `path`.
std::string directory_of(const std::string& path);

// These errors are worded as in pg_recvlogical, because scripts match on the text.
Error open_error(int code, const std::string& path);
Error write_error(int code, std::size_t size, const std::string& path);

}  // namespace walcat
