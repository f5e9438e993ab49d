#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>

#include "walcat/base/lsn.hpp"

namespace walcat::sink::kafka {

/// The records that Kafka has yet to acknowledge, in the order of the stream. Partitions answer in
/// any order, and a mark is safe only behind an unbroken run of answers.
class PendingRecords {
 public:
  struct Entry {
    const std::string* subject = nullptr;  ///< How messages name the record.
    Lsn lsn;
    std::size_t size = 0;
    std::string large_row;
    Lsn mark_after;
    /// One for each copy of the record.
    std::size_t answers_due = 1;
  };

  /// The entry stays where it is until it has been acknowledged.
  Entry& add(const std::string& subject, Lsn lsn, std::size_t size,
             std::string_view large_row = {}) {
    bytes_ += size;
    return entries_.emplace_back(
        Entry{.subject = &subject, .lsn = lsn, .size = size, .large_row = std::string{large_row}});
  }

  void mark(Lsn position) { (entries_.empty() ? safe_ : entries_.back().mark_after) = position; }

  void acknowledge(Entry& entry) {
    --entry.answers_due;
    for (; !entries_.empty() && entries_.front().answers_due == 0; entries_.pop_front()) {
      ++retired_;
      bytes_ -= entries_.front().size;
      if (entries_.front().mark_after) safe_ = entries_.front().mark_after;
    }
  }

  Lsn safe() const { return safe_; }
  /// How many records have ever been added, and how many of the first of those are acknowledged.
  std::uint64_t added() const { return retired_ + entries_.size(); }
  std::uint64_t retired() const { return retired_; }
  /// Of the records from the first unacknowledged one on.
  std::size_t records() const { return entries_.size(); }
  std::size_t bytes() const { return bytes_; }

 private:
  std::deque<Entry> entries_;
  std::size_t bytes_ = 0;
  std::uint64_t retired_ = 0;
  Lsn safe_;
};

}  // namespace walcat::sink::kafka
