#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "walcat/pg/client/connection.hpp"

namespace walcat::pg {

/// Reads what COPY TO STDOUT sends, a message at a time. In the text format that is a line.
class CopyReader {
 public:
  explicit CopyReader(Connection& connection) : connection_(connection) {}

  /// Sends the statements, one of which has to be the COPY.
  void begin(const std::string& statements);

  /// The next message that has arrived, valid until the next call. It never waits.
  std::optional<std::string_view> next();
  /// The next message, or nothing at the end. Throws `disconnected` if the server falls silent.
  std::optional<std::string_view> await_next();
  /// Fires when `next` is worth calling again, after it has returned nothing.
  Watch watch() const;

  /// Whether the statements have ended, or the connection is lost.
  bool is_done() const { return stage_ == Stage::done; }
  /// Once `is_done` holds: the first failure, or else the last result that has rows.
  const Result& result() const { return result_; }
  /// Empty unless a statement or the connection has failed.
  const std::string& error() const { return error_; }

 private:
  enum class Stage : std::uint8_t { before_copy, copy, after_copy, done };

  /// Goes on as far as it can without reading the socket.
  std::optional<std::string_view> take_buffered();

  Connection& connection_;
  Stage stage_ = Stage::done;
  Buffer message_;
  Result result_;
  std::string error_;
};

}  // namespace walcat::pg
