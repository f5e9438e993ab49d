#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "walcat/sink/command/settings.hpp"
#include "walcat/sink/sink.hpp"

namespace walcat::sink::command {

/// Records and marks that wait for their turn, and the rule that cuts them into batches. A "line"
/// is a whole record, whatever newlines it holds itself.
class BatchQueue {
 public:
  struct Batch {
    std::size_t lines = 0;
    /// Valid until the queue changes.
    std::string_view bytes;
  };

  explicit BatchQueue(BatchSize limit) : limit_(limit) {}

  void append(const Record& record);
  void mark(const Mark& mark);
  void drop_unmarked();

  /// Whether it holds as much as a batch can take.
  bool full() const;
  /// The lines up to the last mark that fits or, of a transaction that does not fit, as many as do.
  /// It has no lines while a transaction may still end within the limit.
  Batch next() const;
  void remove(std::size_t lines);

  /// Removes the marks that no line precedes any more, and returns the last of them.
  std::optional<Mark> take_reached_mark();
  /// How many lines have ever been removed, and how many will have been at the last mark.
  std::uint64_t removed() const { return removed_; }
  std::uint64_t marked() const { return marks_.empty() ? removed_ : marks_.back().lines; }

 private:
  struct PlacedMark {
    std::uint64_t lines = 0;  ///< All that have ever come before it.
    Mark mark;
  };

  std::size_t size_of(std::size_t lines) const { return lines == 0 ? 0 : line_ends_[lines - 1]; }

  BatchSize limit_;
  std::string bytes_;
  std::vector<std::size_t> line_ends_;
  std::deque<PlacedMark> marks_;
  std::uint64_t removed_ = 0;
};

}  // namespace walcat::sink::command
