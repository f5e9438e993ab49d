#include "walcat/pg/client/copy_reader.hpp"

#include <cassert>

#include "walcat/base/error.hpp"
#include "walcat/base/timeouts.hpp"

namespace walcat::pg {

void CopyReader::begin(const std::string& statements) {
  assert(is_done());
  connection_.begin(statements);
  stage_ = Stage::before_copy;
  error_.clear();
}

std::optional<std::string_view> CopyReader::next() {
  // Two reads, because TLS can leave the end of a record where poll() does not see it.
  for (int reads = 0;; ++reads) {
    const std::optional<std::string_view> message = take_buffered();
    if (message || is_done()) return message;
    if (reads == 2) break;
    if (connection_.read_socket()) continue;
    error_ = connection_.error_message();
    // The server may have said why before it closed the connection.
    result_ = connection_.finish(at_once).value_or(Result{});
    if (!result_.sqlstate().empty()) error_ = result_.error_message();
    stage_ = Stage::done;
  }
  connection_.check_liveness();
  return std::nullopt;
}

std::optional<std::string_view> CopyReader::take_buffered() {
  while (!is_done()) {
    if (stage_ == Stage::copy) {
      const int size = connection_.take_copy_data(message_);
      if (size > 0) return std::string_view{message_.get(), static_cast<std::size_t>(size)};
      if (size == 0) break;
      stage_ = Stage::after_copy;
    }
    std::optional<Result> result = connection_.finish(at_once);
    if (!result) break;
    if (stage_ == Stage::before_copy && result->status() == PGRES_COPY_OUT) {
      stage_ = Stage::copy;
      continue;
    }
    result_ = *std::move(result);
    if (!result_.succeeded()) error_ = result_.error_message();
    if (!result_.succeeded() && error_.empty()) error_ = connection_.error_message();
    stage_ = Stage::done;
  }
  return std::nullopt;
}

std::optional<std::string_view> CopyReader::await_next() {
  for (;;) {
    const std::optional<std::string_view> message = next();
    if (message || is_done()) return message;
    Watch wait = watch();
    const Instant deadline = Clock::now() + timeouts::scaled(timeouts::query);
    wait.deadline = std::min(wait.deadline, deadline);
    connection_.waiter().await(wait);
    if (Clock::now() >= deadline)
      throw Error{ErrorKind::disconnected, "the server has stopped sending rows"};
  }
}

Watch CopyReader::watch() const {
  Watch watch = connection_.watch();
  // A long query may not have fitted into the socket's buffer, and its rest has yet to be sent.
  if (stage_ == Stage::before_copy && PQflush(connection_.handle()) > 0)
    watch.events = POLLIN | POLLOUT;
  return watch;
}

}  // namespace walcat::pg
