#include "walcat/sink/file/file_writer.hpp"

#include <cassert>
#include <utility>

namespace walcat::sink {
namespace {

// The disk works while we stream, instead of the stream waiting for it at each sync.
constexpr std::uint64_t writeback_step = std::uint64_t{8} << 20U;

}  // namespace

void FileWriter::open(const ResumePoint& point, const SourceStates& changes,
                      const LineShapes& shapes) {
  add_changes(changes_, changes);
  output_->open(point, std::exchange(changes_, {}), shapes);
  if (std::exchange(opened_, true)) return;
  rotation_.begin(file_id(), output_->size());
  // A crash may have left the output in a file that was already renamed.
  reopen_wanted_ = true;
}

void FileWriter::retract() {
  if (!opened_) return;
  output_->retract();
  unmarked_ = 0;
  rotation_.note_size(output_->size());
}

void FileWriter::sync() {
  output_->sync();
  durable_ = accepted_;
}

void FileWriter::reopen() {
  reopen_wanted_ = true;
  sync();
}

void FileWriter::write(Lines& lines) {
  for (;;) {
    switch_file_if_due();
    // One write can pass all marks but the last, unless the file may have to end at one.
    const bool urgent = reopen_wanted_ || rotation_.due();
    const auto distance = lines.distance_to_mark(urgent ? 0 : rotation_.room());
    write_bytes(lines, distance.value_or(lines.rest().size()));
    if (!distance) return;
    accepted_ = lines.take_marks(lines.offset(), &changes_).value_or(accepted_);
    output_->mark(accepted_, std::exchange(changes_, {}));
    unmarked_ = 0;
    if (!output_->needs_syncs()) durable_ = accepted_;
  }
}

void FileWriter::give_up() {
  if (opened_) output_->unwrite(unmarked_);
  sync();
}

std::optional<WallClock::time_point> FileWriter::deadline() const {
  return between_transactions() ? rotation_.deadline() : std::nullopt;
}

void FileWriter::switch_file_if_due() {
  if (!between_transactions()) return;
  const bool due = rotation_.due();
  if (due || (reopen_wanted_ && !rotation_.has_name(file_id()))) {
    sync();
    if (due && rotation_.has_name(file_id())) rotation_.rename();
    output_->open_successor();
    rotation_.begin(file_id(), output_->size());
    sync();
  }
  reopen_wanted_ = false;
  if (!rotation_.is_time_to_remove()) return;
  sync();  // Until now the checkpoint may have named a rotated file.
  rotation_.remove_old_files(file_id());
}

void FileWriter::write_bytes(Lines& lines, std::size_t size) {
  if (size == 0) return;
  assert(opened_);
  in_cache_only_ += size;
  try {
    while (size > 0) {
      const std::size_t written = output_->write(lines.rest().substr(0, size));
      lines.consume(written);
      unmarked_ += written;
      size -= written;
    }
  } catch (const Error&) {
    // The output can only be marked at its end, so the marks that were passed are lost.
    lines.take_marks(lines.offset(), &changes_);
    if (const std::size_t torn = lines.torn(); torn > 0 && output_->unwrite(torn)) {
      lines.rewind_line();
      unmarked_ -= torn;
    }
    throw;
  }
  if (in_cache_only_ >= writeback_step && output_->needs_syncs()) {
    output_->file().start_sync();
    in_cache_only_ = 0;
  }
  rotation_.note_size(output_->size());
}

bool FileWriter::between_transactions() const {
  return opened_ && unmarked_ == 0 && output_->can_be_left();
}

}  // namespace walcat::sink
