#include "walcat/sink/file/destination.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "walcat/base/log.hpp"
#include "walcat/sink/file/checkpointed_output.hpp"
#include "walcat/sink/file/file_sink.hpp"
#include "walcat/sink/file/plain_output.hpp"

namespace walcat::sink {
namespace {

FileSystem& output_files() {
  // The umask, which follows the server's data directory, decides about the group.
  static const std::unique_ptr<FileSystem> files = system_files(0640);
  return *files;
}

class FileDestination final : public Destination {
 public:
  explicit FileDestination(FileSettings settings) : settings_(std::move(settings)) {}

  Description description() const override {
    return {fmt::format("file \"{}\"", path()), "Begin a new file."};
  }

  std::unique_ptr<Sink> open() override {
    require_suitable();
    return std::make_unique<FileSink>(
        FileWriter{make_output(), Rotation{output_files(), path(), settings_.rotation}},
        settings_.take_reopen_request);
  }

  void require_writable() const override {
    if (is_stdout()) return;
    if (file_type(path()) == S_IFDIR) throw open_error(EISDIR, path());
    const std::string folder = directory_of(path());
    if (::access(path().c_str(), W_OK) != 0 &&
        (errno != ENOENT || ::access(folder.c_str(), W_OK) != 0)) {
      throw open_error(errno, path());
    }
  }

  bool has_content() const override {
    std::error_code unknown;
    return !is_stdout() && std::filesystem::file_size(path(), unknown) > 0 && !unknown;
  }

 private:
  const std::string& path() const { return settings_.path; }
  bool is_stdout() const { return path() == "-"; }

  void require_suitable() const {
    if (file_type(path()) != S_IFREG && (settings_.exactly_once || settings_.rotation)) {
      throw Error{ErrorKind::refused,
                  fmt::format("{} needs a regular file, which \"{}\" is not",
                              settings_.exactly_once ? "--exactly-once" : "rotation", path())};
    }
    std::error_code ignored;
    if (settings_.rotation && std::filesystem::is_symlink(path(), ignored)) {
      throw Error{ErrorKind::refused,
                  fmt::format("cannot rotate \"{}\", which is a symbolic link", path()),
                  "Name the file that it points to."};
    }
  }

  std::unique_ptr<Output> make_output() const {
    if (settings_.exactly_once)
      return std::make_unique<CheckpointedOutput>(output_files(), path(), settings_.slot,
                                                  settings_.options);
    if (!is_stdout() && output_files().identify(checkpoint_path(path()))) {
      log::warn("file \"{}\" has a checkpoint, which a run without --exactly-once outdates",
                path());
    }
    return std::make_unique<PlainOutput>(output_files(), path(), settings_.syncs);
  }

  FileSettings settings_;
};

}  // namespace

std::unique_ptr<Destination> file_destination(FileSettings settings) {
  return std::make_unique<FileDestination>(std::move(settings));
}

}  // namespace walcat::sink
