#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "walcat/base/descriptor.hpp"

namespace walcat::sink {

/// Our end of a pipe or of a stream socket. Others may share the descriptor, so it stays blocking,
/// and yet no call here waits. Failures throw `write` or `reader_gone`.
class Channel {
 public:
  /// `path` names a pipe, or is "-" for standard output.
  explicit Channel(std::string path) : path_(std::move(path)) {}

  /// Does nothing while a named pipe has no reader.
  void open();
  bool is_open() const { return static_cast<bool>(end_); }
  int fd() const { return end_.get(); }

  /// How much one write may offer, if `wanted` bytes are waiting.
  std::size_t room(std::size_t wanted) const;
  /// Returns how many bytes were taken.
  std::size_t write(std::string_view bytes) const;
  /// Asks for room for this many more bytes. The system may refuse.
  void grow(std::size_t size) const;

  /// Exact for a pipe. For a Unix socket it includes the kernel's overhead, and for TCP it is what
  /// the other host has not acknowledged.
  std::size_t unread() const;
  /// Throws if the reader is gone. `unwritten` is for the message.
  void require_reader(std::size_t unwritten) const;

 private:
  short readiness() const;

  std::string path_;
  Descriptor end_;
  bool is_socket_ = false;
};

}  // namespace walcat::sink
