#include "walcat/sink/command/batch_queue.hpp"

#include <algorithm>
#include <cassert>

namespace walcat::sink::command {

void BatchQueue::append(const Record& record) {
  bytes_.append(record.bytes).append(record.more);
  if (record.unfinished) return;
  bytes_.push_back('\n');
  line_ends_.push_back(bytes_.size());
}

void BatchQueue::mark(const Mark& mark) {
  const std::uint64_t lines = removed_ + line_ends_.size();
  if (!marks_.empty() && marks_.back().lines == lines) marks_.pop_back();
  marks_.push_back({.lines = lines, .mark = mark});
}

void BatchQueue::drop_unmarked() {
  line_ends_.resize(std::max(marked(), removed_) - removed_);
  bytes_.resize(size_of(line_ends_.size()));
}

// An unfinished line has to be able to go on, so it alone never fills the queue.
bool BatchQueue::full() const {
  return line_ends_.size() >= limit_.lines ||
         (!line_ends_.empty() && bytes_.size() >= limit_.bytes);
}

BatchQueue::Batch BatchQueue::next() const {
  const auto within_size = static_cast<std::size_t>(
      std::ranges::upper_bound(line_ends_, limit_.bytes) - line_ends_.begin());
  const std::size_t most = std::clamp<std::size_t>(within_size, 1, limit_.lines);
  const auto beyond = std::ranges::upper_bound(marks_, removed_ + most, {}, &PlacedMark::lines);
  const std::uint64_t last_mark = beyond != marks_.begin() ? std::prev(beyond)->lines : 0;
  std::size_t lines = std::max(last_mark, removed_) - removed_;
  if (lines == 0 && full()) lines = most;
  return {.lines = lines, .bytes = std::string_view{bytes_}.substr(0, size_of(lines))};
}

void BatchQueue::remove(std::size_t lines) {
  assert(lines <= line_ends_.size());
  const std::size_t size = size_of(lines);
  bytes_.erase(0, size);
  line_ends_.erase(line_ends_.begin(), line_ends_.begin() + static_cast<std::ptrdiff_t>(lines));
  for (std::size_t& end : line_ends_) end -= size;
  removed_ += lines;
  if (size > 2 * limit_.bytes) bytes_.shrink_to_fit();  // That was one huge line.
}

std::optional<Mark> BatchQueue::take_reached_mark() {
  std::optional<Mark> last;
  for (; !marks_.empty() && marks_.front().lines <= removed_; marks_.pop_front())
    last = marks_.front().mark;
  return last;
}

}  // namespace walcat::sink::command
