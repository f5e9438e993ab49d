#include "walcat/sink/file/checkpointed_output.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

#include "walcat/base/crc.hpp"
#include "walcat/base/log.hpp"
#include "walcat/sink/file/leftovers.hpp"
#include "walcat/sink/file/recovery.hpp"

namespace walcat::sink {

CheckpointedOutput::CheckpointedOutput(FileSystem& files, std::string path, const std::string& slot,
                                       const std::vector<std::string>& options)
    : Output(files, std::move(path)), checkpoint_(checkpoint_file(files, path_)) {
  file_ = open_locked(files, path_, OpenMode::existing);
  SourceStates states;
  stored_ = load_checkpoint(checkpoint_, states);
  if (stored_) {
    require_same_stream(*stored_, path_, slot, options);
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
      end_last_line(*file_, *file_, path_, shapes.prefixes);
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
