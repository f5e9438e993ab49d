#include "walcat/sink/file/checkpointed_output.hpp"

#include <algorithm>
#include <cassert>
#include <cstdint>
#include <memory>
#include <ranges>

#include <fmt/format.h>

#include "walcat/base/crc.hpp"
#include "walcat/base/file_system.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/text.hpp"

namespace walcat::sink {
namespace {

Error in_use(const std::string& path) {
  return {ErrorKind::refused, fmt::format("file \"{}\" is in use by another walcat", path)};
}

/// Null as for `open`. Throws `refused` if another walcat has the file.
std::unique_ptr<File> open_locked(FileSystem& files, const std::string& path, OpenMode mode) {
  auto file = files.open(path, mode);
  if (file && !file->try_lock()) throw in_use(path);
  return file;
}

// As in Checkpoint, for the bytes before `offset`.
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

/// Throws `refused` if the checkpoint is that of another slot, or of other options.
void require_same_stream(const Checkpoint& checkpoint, const std::string& path,
                         const std::string& slot, const std::vector<std::string>& options,
                         const std::vector<std::string>& free_options) {
  if (checkpoint.slot != slot) {
    throw Error{ErrorKind::refused,
                fmt::format(R"(file "{}" holds slot "{}", not "{}")", path, checkpoint.slot, slot),
                "Give each slot a file of its own."};
  }
  const auto fixed = std::views::filter([&](const std::string& option) {
    return std::ranges::none_of(
        free_options, [&](const std::string& start) { return option.starts_with(start); });
  });
  if (!std::ranges::equal(checkpoint.options | fixed, options | fixed)) {
    throw Error{ErrorKind::refused,
                fmt::format("the output options have changed: file \"{}\" was written with {}, not "
                            "with {}",
                            path, as_typed(checkpoint.options), as_typed(options)),
                "Use the same options again, or stop cleanly with them and begin a new file."};
  }
}

/// The file that agrees with the checkpoint, locked. That is `named`, the locked file at `path` if
/// there is one, or after a crash during a rotation the file that was renamed. Changes nothing, and
/// throws `refused` if there is no such file.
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

/// Whether all lines from offset `from` to the end of a file of `size` bytes are such `rows`. The
/// last line may be cut short.
bool holds_only_rows(const File& file, std::uint64_t from, std::uint64_t size,
                     const RowLines& rows) {
  constexpr std::size_t kept = RowLines::examined_size;
  // The first and the last bytes of the line in hand.
  std::string start;
  std::string end;
  const auto begins_as_row = [&] {
    return std::ranges::any_of(rows.prefixes, [&](std::string_view prefix) {
      return start.starts_with(prefix) || prefix.starts_with(start);
    });
  };
  for (std::uint64_t at = from; at < size; at += read_step) {
    const std::string block = file.read(at, read_step);
    const auto parts = split(block, '\n');
    for (const std::string_view& part : parts) {
      if (&part != parts.data()) {
        if (!contains(end, rows.near_end)) return false;
        start.clear();
        end.clear();
      }
      start += part.substr(0, kept - start.size());
      end += part;
      end.erase(0, end.size() - std::min(kept, end.size()));
      if (!begins_as_row()) return false;
    }
  }
  return true;
}

}  // namespace

CheckpointedOutput::CheckpointedOutput(FileSystem& files, std::string path, const std::string& slot,
                                       const std::vector<std::string>& options,
                                       const std::vector<std::string>& free_options)
    : Output(files, std::move(path)), checkpoint_(checkpoint_file(files, path_)) {
  file_ = open_locked(files, path_, OpenMode::existing);
  SourceStates states;
  stored_ = load_checkpoint(checkpoint_, states);
  if (stored_) {
    require_same_stream(*stored_, path_, slot, options, free_options);
    file_ = find_output(files_, path_, *stored_, std::move(file_));
    marked_ = *stored_;
    found_ = {marked_.point, std::move(states)};
  }
  marked_.slot = slot;
  marked_.options = options;
}

void CheckpointedOutput::open(const ResumePoint& point, const SourceStates& changes,
                              const LineShapes& shapes) {
  row_lines_ = shapes.rows;
  if (!opened_) {
    if (!stored_) {
      if (!file_) file_ = open_locked(files_, path_, OpenMode::update);
      // While there was no file to lock, another walcat may have come and gone.
      if (files_.identify(checkpoint_path(path_))) throw in_use(path_);
      end_last_line(*file_, shapes.prefixes);
      keep_content(*file_);
    }
    go_to_mark();
    // After a gap the server will not send again what lies beyond the checkpoint.
    if (stored_ && !point.is_provisional() && !point.continues(marked_.point) && offset_ != size_) {
      log::warn(R"(moving the {} bytes that file "{}" holds beyond its checkpoint to "{}")",
                size_ - offset_, path_, copy_aside(offset_, "gap"));
      cut(offset_);
    }
    // What the last run left may be in the page cache only, its checkpoint too.
    stored_.reset();
    opened_ = true;
  }
  checkpoint_.change(changes);
  const ResumePoint earlier = std::exchange(marked_.point, point);
  if (point.is_provisional()) begin_provisional(/*again=*/earlier.is_provisional());
  sync();
}

void CheckpointedOutput::begin_provisional(bool again) {
  if (!again) {
    marked_.snapshot_offset = marked_.offset;
    marked_.snapshot_crc = marked_.content_crc;
  }
  marked_.offset = marked_.snapshot_offset;
  marked_.content_crc = marked_.snapshot_crc;
  sync();  // Shorten the checkpoint first, so that it never covers more than the file holds.
  retract();
}

void CheckpointedOutput::mark(const Mark& mark, const SourceStates& changes) {
  checkpoint_.change(changes);
  tail_ = mark.tail;
  marked_.point.move_to(mark.position);
  marked_.offset = offset_;
  marked_.content_crc = crc_;
}

void CheckpointedOutput::retract() {
  if (size_ == marked_.offset) return;
  require_undisturbed();
  cut_and_keep(marked_.offset);
  go_to_mark();
}

void CheckpointedOutput::sync() {
  if (!opened_ || (stored_ == marked_ && !checkpoint_.has_changes())) return;
  assert(marked_.offset <= size_);
  require_undisturbed();
  marked_.tail_crc = tail_crc(*file_, marked_.offset);
  sync_file();
  checkpoint_.change(changes_for(tail_));
  store_checkpoint(checkpoint_, marked_);
  stored_ = marked_;
}

std::size_t CheckpointedOutput::write(std::string_view bytes) {
  // Recovery relies on this: a file gets no data before a checkpoint names it.
  if (!stored_ || stored_->file != marked_.file) sync();
  require_undisturbed();
  if (offset_ < size_) {
    const std::string held = file_->read(offset_, std::min(bytes.size(), size_ - offset_));
    const auto difference = std::ranges::mismatch(held, bytes).in1;
    if (difference != held.end())
      cut_and_keep(offset_ + static_cast<std::size_t>(difference - held.begin()));
  }
  // Bytes that are there already are written over, which no reader can notice. After a failed
  // fsync the cache may hold them although the disk does not.
  const std::size_t written = file_->write(bytes);
  data_unsynced_ = true;
  crc_ = extend_crc(crc_, bytes.substr(0, written));
  offset_ += written;
  size_ = std::max(size_, offset_);
  return written;
}

void CheckpointedOutput::open_successor() {
  assert(can_be_left() && stored_ == marked_);
  auto successor = open_locked(files_, path_, OpenMode::update);
  keep_content(*successor);
  file_ = std::move(successor);
  go_to_mark();
}

void CheckpointedOutput::keep_content(const File& file) {
  const std::uint64_t size = file.status().size;
  marked_.content_crc = content_crc(file, size);
  marked_.offset = size;
}

void CheckpointedOutput::go_to_mark() {
  const FileStatus now = file_->status();
  file_->seek(marked_.offset);
  marked_.file = now.id;
  offset_ = marked_.offset;
  crc_ = marked_.content_crc;
  size_ = now.size;
  data_unsynced_ = true;
  name_unsynced_ = true;
}

void CheckpointedOutput::cut(std::uint64_t size) {
  assert(size >= marked_.offset);
  file_->truncate(size);
  size_ = size;
}

void CheckpointedOutput::cut_and_keep(std::uint64_t size) {
  if (marked_.point.is_provisional()) {  // The next snapshot has these rows again.
    log::warn(R"(cutting file "{}" from {} to {} bytes: the rest is an unfinished snapshot)", path_,
              size_, size);
  } else if (holds_only_rows(*file_, marked_.offset, size_, row_lines_)) {
    log::info(R"(cutting file "{}" from {} to {} bytes: the rest is rows that are read again)",
              path_, size_, size);
  } else {
    // From the mark, so that the copy begins with a whole line.
    log::warn(
        R"(cutting file "{}" from {} to {} bytes: the rest is not what the server sends; it is kept in "{}")",
        path_, size_, size, copy_aside(marked_.offset, "cut"));
  }
  cut(size);
}

std::string CheckpointedOutput::copy_aside(std::uint64_t from, std::string_view extension) {
  const std::string stem =
      fmt::format("{}.{:016X}", checkpoint_path(path_), marked_.point.position().value());
  std::string path = fmt::format("{}.{}", stem, extension);
  for (int number = 2; files_.identify(path); ++number)
    path = fmt::format("{}-{}.{}", stem, number, extension);
  // Under another name until it is whole, so that attempts on a full disk do not pile up.
  replace_file(files_, path, stem + ".partial", [&](File& aside) {
    for (std::uint64_t at = from; at < size_;) at += aside.write(file_->read(at, read_step));
  });
  return path;
}

void CheckpointedOutput::require_undisturbed() const {
  const FileStatus now = file_->status();
  if (now.deleted) throw deleted_error();
  if (now.size == size_) return;
  throw Error{ErrorKind::refused,
              fmt::format("file \"{}\" was changed from {} to {} bytes by another program", path_,
                          size_, now.size),
              "To rotate it, use --rotate-size, or rename it and send SIGHUP."};
}

}  // namespace walcat::sink
