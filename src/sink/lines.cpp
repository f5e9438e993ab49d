#include "walcat/sink/lines.hpp"

#include <algorithm>
#include <utility>

namespace walcat::sink {
namespace {

/// The last of the sorted `ends` that is not beyond `limit`; 0 if none.
std::size_t last_end(const std::vector<std::size_t>& ends, std::size_t limit) {
  const auto beyond = std::ranges::upper_bound(ends, limit);
  return beyond == ends.begin() ? 0 : *std::prev(beyond);
}

}  // namespace

void Lines::append(const Record& record, bool splits) {
  // Reserve once. Otherwise appending the newline could double the memory of a huge record.
  const std::size_t size = bytes_.size() + record.bytes.size() + record.more.size() + 1;
  if (size > bytes_.capacity()) bytes_.reserve(size);
  bytes_.append(record.bytes).append(record.more);
  if (!record.unfinished) bytes_.push_back('\n');
  if (splits || !record.unfinished) line_ends_.push_back(bytes_.size());
}

void Lines::mark(const Mark& mark, const SourceStates& changes) {
  const std::uint64_t end = discarded_ + bytes_.size();
  if (!has_marks() || marks_.back().offset != end) marks_.push_back({.offset = end});
  marks_.back().mark = mark;
  add_changes(marks_.back().changes, changes);
}

std::size_t Lines::torn() const { return consumed_ - last_end(line_ends_, consumed_); }

std::size_t Lines::whole_lines(std::size_t limit) const {
  return std::max(last_end(line_ends_, consumed_ + limit), consumed_) - consumed_;
}

std::size_t Lines::whole_transactions(std::size_t limit) const {
  const auto beyond = std::ranges::upper_bound(marks_, offset() + limit, {}, &PlacedMark::offset);
  return beyond == marks_.begin() ? 0 : std::max(std::prev(beyond)->offset, offset()) - offset();
}

std::optional<std::size_t> Lines::distance_to_mark(std::uint64_t least) const {
  if (!has_marks()) return std::nullopt;
  const auto distance = [&](const PlacedMark& mark) { return mark.offset - offset(); };
  const auto far_enough = std::ranges::lower_bound(marks_, least, {}, distance);
  return distance(far_enough != marks_.end() ? *far_enough : marks_.back());
}

std::optional<Mark> Lines::take_marks(std::uint64_t offset, SourceStates* changes) {
  const auto last = last_mark(offset);
  for (; has_marks() && marks_.front().offset <= offset; marks_.pop_front()) {
    if (changes != nullptr) add_changes(*changes, std::move(marks_.front().changes));
  }
  return last;
}

std::optional<Mark> Lines::last_mark(std::uint64_t offset) const {
  const auto beyond = std::ranges::upper_bound(marks_, offset, {}, &PlacedMark::offset);
  if (beyond == marks_.begin()) return std::nullopt;
  return std::prev(beyond)->mark;
}

void Lines::drop_unbegun() { cut(end_of_line()); }

void Lines::drop_unmarked() {
  const std::uint64_t marked = has_marks() ? marks_.back().offset : 0;
  cut(std::max<std::uint64_t>(marked, discarded_ + end_of_line()) - discarded_);
}

void Lines::compact() {
  const std::size_t size = consumed_ - torn();
  if (size > 0) last_discarded_ = bytes_[size - 1];
  bytes_.erase(0, size);
  line_ends_.erase(line_ends_.begin(), std::ranges::upper_bound(line_ends_, size));
  for (std::size_t& end : line_ends_) end -= size;
  consumed_ -= size;
  discarded_ += size;

  constexpr std::size_t room_worth_keeping = std::size_t{4} << 20U;
  if (bytes_.empty() && bytes_.capacity() > room_worth_keeping) bytes_.shrink_to_fit();
}

std::size_t Lines::end_of_line() const {
  return torn() == 0 ? consumed_ : *std::ranges::upper_bound(line_ends_, consumed_);
}

void Lines::cut(std::size_t size) {
  bytes_.resize(size);
  std::erase_if(line_ends_, [&](std::size_t end) { return end > size; });
  std::erase_if(marks_, [&](const PlacedMark& mark) { return mark.offset > discarded_ + size; });
  if ((bytes_.empty() ? last_discarded_ : bytes_.back()) != '\n') append({});
}

}  // namespace walcat::sink
