#include "walcat/sink/sink.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "walcat/base/log.hpp"
#include "walcat/sink/checkpointed_output.hpp"
#include "walcat/sink/file_sink.hpp"
#include "walcat/sink/pipe_sink.hpp"
#include "walcat/sink/plain_output.hpp"

namespace walcat::sink {
namespace {

/// The S_IFMT bits of the destination. One that is not there will be a regular file.
mode_t destination_type(const StreamSettings& settings) {
  struct stat status{};
  const int result = settings.to_stdout() ? ::fstat(STDOUT_FILENO, &status)
                                          : ::stat(settings.file.c_str(), &status);
  return result == 0 ? status.st_mode & S_IFMT : S_IFREG;
}

}  // namespace

void require_creatable(const StreamSettings& settings) {
  if (settings.kafka || settings.to_stdout()) return;
  const std::string& path = settings.file;
  if (destination_type(settings) == S_IFDIR) throw open_error(EISDIR, path);
  const std::string folder = directory_of(path);
  if (::access(path.c_str(), W_OK) != 0 &&
      (errno != ENOENT || ::access(folder.c_str(), W_OK) != 0)) {
    throw open_error(errno, path);
  }
}

std::unique_ptr<Sink> make_sink(const std::string& slot, const StreamSettings& settings,
                                const LineOpenings& openings) {
  if (settings.to_stdout() && (::fcntl(STDOUT_FILENO, F_GETFL) & O_ACCMODE) == O_RDONLY) {
    throw Error{ErrorKind::refused, "standard output is closed, or not open for writing"};
  }
  const mode_t type = destination_type(settings);
  if (type != S_IFREG && (settings.exactly_once || settings.rotation)) {
    throw Error{ErrorKind::refused,
                fmt::format("{} needs a regular file, which \"{}\" is not",
                            settings.exactly_once ? "--exactly-once" : "rotation", settings.file)};
  }
  std::error_code ignored;
  if (settings.rotation && std::filesystem::is_symlink(settings.file, ignored)) {
    throw Error{ErrorKind::refused,
                fmt::format("cannot rotate \"{}\", which is a symbolic link", settings.file),
                "Name the file that it points to."};
  }
  if (type == S_IFIFO) return std::make_unique<PipeSink>(settings.file);

  FileSystem& files = system_files();
  std::unique_ptr<Output> output;
  if (settings.exactly_once) {
    output =
        std::make_unique<CheckpointedOutput>(files, settings.file, slot, settings.output, openings);
  } else {
    if (!settings.to_stdout() && files.identify(checkpoint_path(settings.file))) {
      log::warn("file \"{}\" has a checkpoint, which a run without --exactly-once outdates",
                settings.file);
    }
    output = std::make_unique<PlainOutput>(files, settings.file, settings.syncs(), openings);
  }
  return std::make_unique<FileSink>(
      FileWriter{std::move(output), Rotation{files, settings.file, settings.rotation}});
}

}  // namespace walcat::sink
