#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "walcat/base/descriptor.hpp"

namespace walcat::plugin {

/// The messages of one open transaction, in a scratch file. A failure throws `cannot_reassemble`.
class Spool {
 public:
  struct Entry {
    std::uint64_t place = 0;
    /// Valid until the next call.
    std::string_view message;
  };

  Spool();

  /// The message is `kind`, and then `body`.
  void add(std::uint64_t place, char kind, std::string_view body);
  /// Frees the memory of the entries so far.
  void flush();
  std::uint64_t size() const { return written_ + (is_reading_ ? 0 : buffer_.size()); }

  /// Call it after `flush`. The next entries are read from the start, and none may be added any
  /// more.
  void rewind();
  std::optional<Entry> next();

 private:
  void write_buffer();
  /// Makes the buffer hold this many unread bytes.
  void fill(std::size_t size);

  Descriptor file_;
  std::string buffer_;
  std::uint64_t written_ = 0;
  bool is_reading_ = false;
  std::uint64_t read_ = 0;
  std::size_t taken_ = 0;
};

}  // namespace walcat::plugin
