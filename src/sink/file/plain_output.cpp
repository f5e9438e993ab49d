#include "walcat/sink/file/plain_output.hpp"

#include <algorithm>

#include "walcat/base/log.hpp"

namespace walcat::sink {

void PlainOutput::open(const ResumePoint& /*point*/, const SourceStates& /*changes*/,
                       const LineShapes& shapes) {
  if (opened_) return;
  open_successor();
  if (const auto reader = regular_ ? files_.open(path_, OpenMode::read) : nullptr)
    end_last_line(*reader, shapes.prefixes);
  opened_ = true;
}

void PlainOutput::retract() {
  unwrite(unmarked_);
  unmarked_ = 0;
}

void PlainOutput::sync() {
  if (written_under_other_name_ && file_->status().deleted) throw deleted_error();
  if (needs_syncs()) sync_file();
}

std::size_t PlainOutput::write(std::string_view bytes) {
  if (named_) check_name();
  if (regular_ && unmarked_ == 0) size_at_mark_ = size();
  const std::size_t written = file_->write(bytes);
  unmarked_ += written;
  data_unsynced_ = true;
  return written;
}

bool PlainOutput::unwrite(std::uint64_t size) {
  size = std::min(size, unmarked_);  // The rest went to a file that has been deleted.
  if (size == 0) return true;
  // Any other size means that someone else writes here too, and the last bytes may be theirs.
  if (!regular_ || this->size() != size_at_mark_ + unmarked_) return false;
  const std::uint64_t kept = size_at_mark_ + unmarked_ - size;
  file_->truncate(kept);
  file_->seek(kept);  // Standard output need not be in append mode.
  unmarked_ -= size;
  data_unsynced_ = true;
  return true;
}

void PlainOutput::open_successor() {
  file_ = files_.open(path_, OpenMode::append);
  const FileStatus status = file_->status();
  regular_ = status.regular;
  // A caller may well hand us a temporary file that never had a name.
  named_ = regular_ && path_ != "-" && !status.deleted;
  written_under_other_name_ = false;
  unmarked_ = 0;
  // Also if the file was there: whoever made it may not have synced its name.
  name_unsynced_ = named_;
}

void PlainOutput::check_name() {
  const FileStatus status = file_->status();
  if (!status.deleted) {
    written_under_other_name_ = files_.identify(path_) != status.id;
    return;
  }
  // Whoever renamed and then compressed it may have missed what we added meanwhile.
  if (written_under_other_name_) throw deleted_error();
  open_successor();
  log::warn("file \"{}\" was deleted; going on in a new one", path_);
}

}  // namespace walcat::sink
