#include "walcat/sink/file/output.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "walcat/base/log.hpp"

namespace walcat::sink {

namespace {

std::uint64_t start_of_last_line(const File& file, std::uint64_t size) {
  for (std::uint64_t end = size; end > 0;) {
    const std::uint64_t begin = end - std::min(end, read_step);
    const auto newline = file.read(begin, end - begin).rfind('\n');
    if (newline != std::string::npos) return begin + newline + 1;
    end = begin;
  }
  return 0;
}

// Not with a JSON parser, because the line can have any size and any encoding.
bool closes_its_object(const File& file, std::uint64_t begin, std::uint64_t end) {
  std::uint64_t depth = 0;
  bool in_string = false;
  bool escaped = false;
  for (std::uint64_t at = begin; at < end; at += read_step) {
    for (const char c : file.read(at, read_step)) {
      if (std::exchange(escaped, !escaped && c == '\\')) continue;
      if (c == '"') in_string = !in_string;
      if (in_string) continue;
      if (c == '{') ++depth;
      if (c == '}' && --depth == 0) return true;
    }
  }
  return false;
}

bool is_unfinished(const File& file, std::uint64_t begin, std::uint64_t end,
                   LinePrefixes prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) {
    return prefix.starts_with(file.read(begin, prefix.size())) &&
           !(prefix.starts_with('{') && closes_its_object(file, begin, end));
  });
}

}  // namespace

void Output::sync_file() {
  if (data_unsynced_) file_->sync();
  data_unsynced_ = false;
  if (name_unsynced_) files_.sync_directory_of(path_);
  name_unsynced_ = false;
}

Error Output::deleted_error() const {
  return {ErrorKind::refused,
          fmt::format("file \"{}\" was deleted while it was being written", path_),
          "Its last changes were not confirmed. Compress or move a renamed file only once the new "
          "one is being written (logrotate: delaycompress)."};
}

void Output::end_last_line(const File& reader, LinePrefixes prefixes) {
  const std::uint64_t size = reader.status().size;
  if (size == 0 || reader.read(size - 1, 1) == "\n") return;

  const std::uint64_t begin = start_of_last_line(reader, size);
  // If it has grown meanwhile, the line is another writer's.
  if (is_unfinished(reader, begin, size, prefixes) && file_->status().size == size) {
    file_->truncate(begin);
    file_->seek(begin);
    log::warn("removed an unfinished line of {} bytes from the end of file \"{}\"", size - begin,
              path_);
  } else {
    file_->seek(size);
    file_->write("\n");
    log::warn("file \"{}\" ended inside a line, which may be incomplete; added a newline", path_);
  }
}

}  // namespace walcat::sink
