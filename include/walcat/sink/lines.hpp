#pragma once

#include <cassert>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "walcat/sink/sink.hpp"

namespace walcat::sink {

/// Records on their way out, each followed by a newline unless it is unfinished, and the marks
/// between them. A "line" here is a whole record, whatever newlines it holds itself.
class Lines {
 public:
  /// With `splits`, each piece of a long line counts as a line, so that it can be written alone.
  void append(const Record& record, bool splits = true);
  /// `changes` are the changes to the states since the last mark.
  void mark(const Mark& mark, const SourceStates& changes = {});

  /// The bytes that have not been consumed.
  std::string_view rest() const { return std::string_view{bytes_}.substr(consumed_); }
  bool has_marks() const { return !marks_.empty(); }
  /// How many bytes have ever been consumed.
  std::uint64_t offset() const { return discarded_ + consumed_; }

  void consume(std::size_t size) {
    assert(size <= rest().size());
    consumed_ += size;
  }
  /// How much of the current line has been consumed; `rewind_line` takes that back.
  std::size_t torn() const;
  void rewind_line() { consumed_ -= torn(); }

  /// The number of complete lines, and the total size of the first `lines`. Call `compact` first.
  std::size_t count() const { return line_ends_.size(); }
  std::size_t size_of(std::size_t lines) const { return lines == 0 ? 0 : line_ends_[lines - 1]; }
  /// The size of as many lines as end within `limit` bytes; 0 if none does.
  std::size_t whole_lines(std::size_t limit) const;
  /// The distance to the last mark within `limit` bytes; 0 if there is none.
  std::size_t whole_transactions(std::size_t limit) const;
  /// The distance to the first mark that is at least `least` bytes away, or else to the last one.
  std::optional<std::size_t> distance_to_mark(std::uint64_t least) const;
  /// Removes the marks up to `offset`, and returns the last of them. Their changes to the states
  /// are added to `changes`.
  std::optional<Mark> take_marks(std::uint64_t offset, SourceStates* changes = nullptr);
  std::optional<Mark> last_mark(std::uint64_t offset) const;

  /// Drops all that is not consumed, except for the rest of a partly consumed line. If the last
  /// record that remains is unfinished, it gets a newline.
  void drop_unbegun();
  /// Drops what follows the last mark, but keeps the rest of a partly consumed line.
  void drop_unmarked();
  /// Frees the consumed bytes for reuse.
  void compact();

 private:
  struct PlacedMark {
    std::uint64_t offset = 0;
    Mark mark;
    SourceStates changes;
  };

  std::size_t end_of_line() const;
  void cut(std::size_t size);

  std::string bytes_;
  std::vector<std::size_t> line_ends_;
  std::deque<PlacedMark> marks_;
  std::size_t consumed_ = 0;
  std::uint64_t discarded_ = 0;  ///< Bytes that came before `bytes_`.
  char last_discarded_ = '\n';
};

}  // namespace walcat::sink
