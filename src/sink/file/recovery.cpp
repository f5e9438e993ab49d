#include "walcat/sink/file/recovery.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "walcat/base/crc.hpp"

namespace walcat::sink {
namespace {

std::string as_typed(const std::vector<std::string>& options) {
  std::string text;
  for (const std::string& option : options) {
    text.append(option.starts_with("--") ? " " : " -o ").append(option);
  }
  return options.empty() ? "no options" : text.substr(1);
}

Error not_the_same_file(const std::string& path, std::string_view how) {
  return {ErrorKind::refused, fmt::format("file \"{}\" {}", path, how),
          fmt::format("Put the file back. Or remove \"{}\" to go on from the slot's position, "
                      "which may repeat changes.",
                      checkpoint_path(path))};
}

std::unique_ptr<File> open_renamed(FileSystem& files, const std::string& path, const FileId& id) {
  for (const std::string& sibling : files.siblings(path)) {
    if (files.identify(sibling) == id) return files.open(sibling, OpenMode::existing);
  }
  return nullptr;
}

void require_content(const File& file, const Checkpoint& checkpoint, const std::string& path) {
  const FileStatus status = file.status();
  const std::uint64_t offset = checkpoint.offset;
  if (status.size < offset) {
    throw not_the_same_file(
        path,
        fmt::format("is shorter than its checkpoint says: {} bytes, not {}", status.size, offset));
  }
  // A copy, such as a restored backup, will do if it proves to be one. That takes reading it all.
  const bool same =
      status.id == checkpoint.file ||
      ((offset > 0 || status.size == 0) && content_crc(file, offset) == checkpoint.content_crc);
  if (!same || tail_crc(file, offset) != checkpoint.tail_crc) {
    throw not_the_same_file(path, "was replaced or changed since its checkpoint was written");
  }
}

}  // namespace

void require_same_stream(const Checkpoint& checkpoint, const std::string& path,
                         const std::string& slot, const std::vector<std::string>& options) {
  if (checkpoint.slot != slot) {
    throw Error{ErrorKind::refused,
                fmt::format(R"(file "{}" holds slot "{}", not "{}")", path, checkpoint.slot, slot),
                "Give each slot a file of its own."};
  }
  if (checkpoint.options != options) {
    throw Error{ErrorKind::refused,
                fmt::format("the output options have changed: file \"{}\" was written with {}, not "
                            "with {}",
                            path, as_typed(checkpoint.options), as_typed(options)),
                "Use the same options again, or stop cleanly with them and begin a new file."};
  }
}

std::unique_ptr<File> find_output(FileSystem& files, const std::string& path,
                                  const Checkpoint& checkpoint, std::unique_ptr<File> named) {
  std::unique_ptr<File> file = std::move(named);
  // Nothing is written to a successor before the checkpoint names it. So if a rotation was cut
  // short, the name is free or its file is empty.
  if (!file || (file->status().id != checkpoint.file && file->status().size == 0)) {
    if (auto renamed = open_renamed(files, path, checkpoint.file)) {
      file = std::move(renamed);
      // The rotation may have been under way rather than cut short.
      ResumeFile again = checkpoint_file(files, path);
      SourceStates states;
      if (!file->try_lock() || load_checkpoint(again, states) != checkpoint) throw in_use(path);
    }
  }
  if (!file) throw not_the_same_file(path, "is missing, but its checkpoint is there");
  require_content(*file, checkpoint, path);
  return file;
}

std::unique_ptr<File> open_locked(FileSystem& files, const std::string& path, OpenMode mode) {
  auto file = files.open(path, mode);
  if (file && !file->try_lock()) throw in_use(path);
  return file;
}

Error in_use(const std::string& path) {
  return {ErrorKind::refused, fmt::format("file \"{}\" is in use by another walcat", path)};
}

std::uint32_t content_crc(const File& file, std::uint64_t offset) {
  std::uint32_t crc = 0;
  for (std::uint64_t at = 0; at < offset; at += read_step) {
    crc = extend_crc(crc, file.read(at, std::min(read_step, offset - at)));
  }
  return crc;
}

std::uint32_t tail_crc(const File& file, std::uint64_t offset) {
  const std::uint64_t size = std::min(offset, Checkpoint::tail_size);
  return extend_crc(0, file.read(offset - size, size));
}

}  // namespace walcat::sink
