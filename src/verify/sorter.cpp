#include "walcat/verify/sorter.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <deque>
#include <queue>
#include <utility>

#include "walcat/base/big_endian.hpp"
#include "walcat/base/error.hpp"

namespace walcat::verify {
namespace {

using Size = std::uint32_t;

void append_record(std::string& bytes, std::string_view record) {
  append_big_endian(bytes, static_cast<Size>(record.size()));
  bytes += record;
}

Error scratch_error() {
  return os_error(ErrorKind::refused, errno, "could not use a temporary file",
                  "Set TMPDIR to a folder with more room.");
}

}  // namespace

/// Reads one run from the file.
class Sorter::Run {
 public:
  Run(int file, std::uint64_t begin, std::uint64_t end) : file_(file), next_(begin), end_(end) {}

  /// Moves to the next record. False at the end.
  bool advance() {
    if (next_ == end_ && used_ == bytes_.size()) return false;
    record_ = take(big_endian<Size>(take(sizeof(Size))));
    return true;
  }

  std::string_view record() const { return record_; }

 private:
  std::string_view take(std::size_t size) {
    constexpr std::size_t step = std::size_t{16} << 10U;
    if (bytes_.size() - used_ < size) {
      bytes_.erase(0, std::exchange(used_, 0));
      const std::size_t kept = bytes_.size();
      const std::size_t wanted = std::min<std::uint64_t>(std::max(size, step), end_ - next_);
      bytes_.resize(kept + wanted);
      if (::pread(file_, &bytes_[kept], wanted, static_cast<off_t>(next_)) !=
          static_cast<ssize_t>(wanted))
        throw scratch_error();
      next_ += wanted;
    }
    return std::string_view{bytes_}.substr(std::exchange(used_, used_ + size), size);
  }

  int file_;
  std::uint64_t next_;
  std::uint64_t end_;
  std::string bytes_;
  std::size_t used_ = 0;
  std::string_view record_;
};

void Sorter::add(std::string_view record) {
  if (!buffer_.empty() && buffer_.size() + sizeof(Size) + record.size() > memory_) spill();
  buffer_.reserve(memory_);
  append_record(buffer_, record);
}

std::vector<std::string_view> Sorter::sorted() const {
  std::vector<std::string_view> records;
  for (std::string_view rest = buffer_; !rest.empty();) {
    records.push_back(rest.substr(sizeof(Size), big_endian<Size>(rest)));
    rest.remove_prefix(sizeof(Size) + records.back().size());
  }
  std::ranges::sort(records);
  return records;
}

void Sorter::spill() {
  if (!file_) file_ = open_scratch_file();
  if (!file_) throw scratch_error();
  std::string run;
  run.reserve(buffer_.size());
  for (const std::string_view record : sorted()) append_record(run, record);
  if (!write_all(file_, run)) throw scratch_error();
  ends_.push_back((ends_.empty() ? 0 : ends_.back()) + run.size());
  buffer_.clear();
}

void Sorter::drain(const std::function<void(std::string_view)>& take) {
  if (ends_.empty()) {
    std::ranges::for_each(sorted(), take);
    return;
  }
  spill();
  buffer_.shrink_to_fit();
  const auto is_later = [](const Run* a, const Run* b) { return a->record() > b->record(); };
  std::priority_queue<Run*, std::vector<Run*>, decltype(is_later)> heads;
  std::deque<Run> runs;
  for (std::uint64_t begin = 0; const std::uint64_t end : ends_) {
    Run& run = runs.emplace_back(file_.get(), std::exchange(begin, end), end);
    if (run.advance()) heads.push(&run);
  }
  while (!heads.empty()) {
    Run* const first = heads.top();
    heads.pop();
    take(first->record());
    if (first->advance()) heads.push(first);
  }
}

}  // namespace walcat::verify
