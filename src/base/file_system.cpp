#include "walcat/base/file_system.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include <fmt/core.h>

#include "walcat/base/descriptor.hpp"

namespace walcat {
namespace {

Error failure(std::string_view action, const std::string& path, ErrorKind kind = ErrorKind::write) {
  const int code = errno;
  return os_error(kind, code, fmt::format("could not {} \"{}\"", action, path));
}

std::optional<FileStatus> status_at(int directory, const char* path, int flags) {
  struct statx status{};
  if (::statx(directory, path, flags, STATX_BASIC_STATS | STATX_BTIME, &status) != 0) {
    return std::nullopt;
  }
  const bool has_birth = (status.stx_mask & STATX_BTIME) != 0;
  const std::int64_t birth = (status.stx_btime.tv_sec * 1'000'000'000) + status.stx_btime.tv_nsec;
  return FileStatus{.id = {.inode = status.stx_ino, .birth = has_birth ? birth : 0},
                    .size = status.stx_size,
                    .regular = S_ISREG(status.stx_mode),
                    .deleted = status.stx_nlink == 0};
}

class SystemFile final : public File {
 public:
  SystemFile(Descriptor descriptor, std::string path)
      : descriptor_(std::move(descriptor)), path_(std::move(path)) {}

  FileStatus status() const override {
    if (const auto status = status_at(fd(), "", AT_EMPTY_PATH)) return *status;
    throw failure("stat file", path_);
  }

  std::string read(std::uint64_t offset, std::size_t size) const override {
    std::string bytes(size, '\0');
    const ssize_t count = ::pread(fd(), bytes.data(), size, static_cast<off_t>(offset));
    if (count < 0) throw failure("read file", path_);
    bytes.resize(static_cast<std::size_t>(count));
    return bytes;
  }

  std::size_t write(std::string_view bytes) override {
    for (;;) {
      const ssize_t count = ::write(fd(), bytes.data(), bytes.size());
      if (count > 0) return static_cast<std::size_t>(count);
      if (count == 0) throw write_error(ENOSPC, bytes.size(), path_);
      if (errno != EAGAIN && errno != EINTR) throw write_error(errno, bytes.size(), path_);
      // Someone who shares our standard output has made it non-blocking.
      pollfd writable{.fd = fd(), .events = POLLOUT};
      ::poll(&writable, 1, -1);
    }
  }

  void seek(std::uint64_t offset) override {
    if (::lseek(fd(), static_cast<off_t>(offset), SEEK_SET) < 0) {
      throw failure("seek in file", path_);
    }
  }

  void truncate(std::uint64_t size) override {
    if (::ftruncate(fd(), static_cast<off_t>(size)) != 0) throw failure("truncate file", path_);
  }

  // The results are ignored, because the next fsync() reports a failed writeback.
  void start_sync() override {
    ::sync_file_range(fd(), 0, 0, SYNC_FILE_RANGE_WRITE);
    // Used pages are cheaper to fill than new ones, and a server nearby keeps its own in the cache.
    constexpr off_t kept_for_readers = off_t{64} << 20;
    if (const off_t end = ::lseek(fd(), 0, SEEK_CUR); end > kept_for_readers)
      ::posix_fadvise(fd(), 0, end - kept_for_readers, POSIX_FADV_DONTNEED);
  }

  void sync() override {
    if (::fsync(fd()) != 0) throw failure("fsync file", path_, ErrorKind::sync);
  }

  bool try_lock() override {
    if (::flock(fd(), LOCK_EX | LOCK_NB) == 0) return true;
    if (errno == EWOULDBLOCK) return false;
    throw failure("lock file", path_);
  }

 private:
  int fd() const { return descriptor_.get(); }

  Descriptor descriptor_;
  std::string path_;
};

int open_flags(OpenMode mode) {
  switch (mode) {
    case OpenMode::append:
      return O_WRONLY | O_CREAT | O_APPEND;
    case OpenMode::update:
      return O_RDWR | O_CREAT;
    case OpenMode::existing:
      return O_RDWR;
    case OpenMode::read:
      return O_RDONLY;
    case OpenMode::replace:
      return O_RDWR | O_CREAT | O_TRUNC;
  }
  return 0;
}

class SystemFiles final : public FileSystem {
 public:
  explicit SystemFiles(mode_t permissions) : permissions_(permissions) {}

  std::unique_ptr<File> open(const std::string& path, OpenMode mode) override {
    // Standard output is open only for writing, so reading it takes a new open().
    const std::string name = path == "-" && mode == OpenMode::read ? "/dev/stdout" : path;
    Descriptor descriptor{name == "-"
                              ? ::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                              : ::open(name.c_str(), open_flags(mode) | O_CLOEXEC, permissions_)};
    if (descriptor) return std::make_unique<SystemFile>(std::move(descriptor), path);
    if (mode == OpenMode::read || (errno == ENOENT && mode == OpenMode::existing)) return nullptr;
    throw open_error(errno, path);
  }

  std::optional<FileId> identify(const std::string& path) override {
    const auto status = status_at(AT_FDCWD, path.c_str(), 0);
    return status ? std::optional{status->id} : std::nullopt;
  }

  void rename(const std::string& from, const std::string& to) override {
    if (::rename(from.c_str(), to.c_str()) != 0) throw failure("rename file", from);
  }

  void remove(const std::string& path) override {
    if (::unlink(path.c_str()) != 0 && errno != ENOENT) throw failure("remove file", path);
  }

  void sync_directory_of(const std::string& path) override {
    std::error_code unresolved;
    const auto target = std::filesystem::canonical(path, unresolved);
    const std::string directory = unresolved ? directory_of(path) : target.parent_path().string();
    const Descriptor descriptor{::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (!descriptor && errno == EACCES) {
      ::sync();  // The only way to sync a directory that may be written but not read.
    } else if (!descriptor) {
      throw failure("open directory", directory);
    } else if (::fsync(descriptor.get()) != 0 && errno != EINVAL) {
      throw failure("fsync directory", directory, ErrorKind::sync);
    }
  }

  std::vector<std::string> siblings(const std::string& path) override {
    const std::string directory = directory_of(path);
    std::vector<std::string> paths;
    try {
      for (const auto& entry : std::filesystem::directory_iterator{directory}) {
        paths.push_back(path.substr(0, path.rfind('/') + 1) + entry.path().filename().string());
      }
    } catch (const std::filesystem::filesystem_error& error) {
      throw os_error(ErrorKind::write, error.code().value(),
                     fmt::format("could not read directory \"{}\"", directory));
    }
    return paths;
  }

 private:
  mode_t permissions_;
};

}  // namespace

std::unique_ptr<FileSystem> system_files(mode_t permissions) {
  return std::make_unique<SystemFiles>(permissions);
}

void write_all(File& file, std::string_view bytes) {
  while (!bytes.empty()) bytes.remove_prefix(file.write(bytes));
}

std::unique_ptr<File> replace_file(FileSystem& files, const std::string& path,
                                   const std::string& draft_path,
                                   const std::function<void(File&)>& fill) {
  auto draft = files.open(draft_path, OpenMode::replace);
  fill(*draft);
  draft->sync();
  files.rename(draft_path, path);
  files.sync_directory_of(path);
  return draft;
}

void replace_file(FileSystem& files, const std::string& path, std::string_view content) {
  replace_file(files, path, path + ".tmp", [&](File& draft) { write_all(draft, content); });
}

mode_t file_type(const std::string& path) {
  struct stat status{};
  const int result = path == "-" ? ::fstat(STDOUT_FILENO, &status) : ::stat(path.c_str(), &status);
  return result == 0 ? status.st_mode & S_IFMT : S_IFREG;
}

std::string directory_of(const std::string& path) {
  return path.substr(0, path.rfind('/') + 1) + ".";
}

Error open_error(int code, const std::string& path) {
  return os_error(ErrorKind::write, code, fmt::format("could not open log file \"{}\"", path));
}

Error write_error(int code, std::size_t size, const std::string& path) {
  return os_error(code == EPIPE ? ErrorKind::reader_gone : ErrorKind::write, code,
                  fmt::format("could not write {} bytes to log file \"{}\"", size, path));
}

}  // namespace walcat
