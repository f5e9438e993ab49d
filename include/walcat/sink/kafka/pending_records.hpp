#pragma once

#include <cassert>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <utility>

#include "walcat/sink/sink.hpp"

namespace walcat::sink::kafka {

/// The records that Kafka has yet to acknowledge, in the order of the stream. Partitions answer in
/// any order, and a mark is safe only once all records before it are acknowledged.
class PendingRecords {
 public:
  struct Entry {
    const std::string* subject = nullptr;  ///< How messages name the record.
    Lsn lsn;
    std::size_t size = 0;
    std::string large_row;
    /// How many acknowledgements are missing. A broadcast needs one from each partition.
    std::size_t answers_due = 1;
  };

  /// The returned reference is valid until the entry has been acknowledged.
  Entry& add(const std::string& subject, Lsn lsn, std::size_t size,
             std::string_view large_row = {}) {
    bytes_ += size;
    return entries_.emplace_back(
        Entry{.subject = &subject, .lsn = lsn, .size = size, .large_row = std::string{large_row}});
  }

  void mark(const Mark& mark) {
    if (marks_.empty() || marks_.back().first != added()) marks_.emplace_back(added(), mark);
    marks_.back().second = mark;
    take_safe_marks();
  }

  void acknowledge(Entry& entry) {
    assert(entry.answers_due > 0);
    --entry.answers_due;
    for (; !entries_.empty() && entries_.front().answers_due == 0; entries_.pop_front()) {
      ++retired_;
      bytes_ -= entries_.front().size;
    }
    take_safe_marks();
  }

  const Mark& safe() const { return safe_; }
  /// How many records have ever been added, and how many are retired. A record is retired once it
  /// and all records before it are acknowledged.
  std::uint64_t added() const { return retired_ + entries_.size(); }
  std::uint64_t retired() const { return retired_; }
  /// The number and the size of the records that are not yet retired.
  std::size_t records() const { return entries_.size(); }
  std::size_t bytes() const { return bytes_; }

 private:
  void take_safe_marks() {
    for (; !marks_.empty() && marks_.front().first <= retired_; marks_.pop_front())
      safe_ = marks_.front().second;
  }

  /// The marks that are not yet safe, each with the number of records before it.
  std::deque<std::pair<std::uint64_t, Mark>> marks_;
  std::deque<Entry> entries_;
  std::size_t bytes_ = 0;
  std::uint64_t retired_ = 0;
  Mark safe_;
};

}  // namespace walcat::sink::kafka
