#include "walcat/pg/replication/copy_stream.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "walcat/base/error.hpp"
#include "walcat/pg/replication/commands.hpp"
#include "walcat/pg/replication/diagnosis.hpp"

namespace walcat::pg {

using namespace std::chrono_literals;

CopyStream::CopyStream(Connection& connection, const std::string& slot, Lsn start,
                       const plugin::Options& options, bool requires_publications)
    : connection_(connection),
      slot_(slot),
      is_encrypted_(PQsslInUse(connection.handle()) != 0 ||
                    PQgssEncInUse(connection.handle()) != 0) {
  if (requires_publications) guard_.emplace(connection);
  const std::string command =
      start_replication_command(slot, start, options, connection.server_version());
  const Result result = connection.execute(command);
  if (result.status() != PGRES_COPY_BOTH) {
    throw slot_command_error(connection, command, result, slot);
  }
}

std::optional<std::string_view> CopyStream::receive() {
  int length = take_buffered();
  for (int reads = 0; length == 0 && worth_reading(reads); ++reads) {
    read_socket();
    widen_reads();
    from_last_read_ = 0;
    length = take_buffered();
  }
  if (guard_) guard_->check();
  if (length > 0) {
    const std::string_view message{message_.get(), static_cast<std::size_t>(length)};
    from_last_read_ = from_last_read_.value_or(0) + message.size();
    bytes_received_ += message.size();
    return message;
  }
  from_last_read_.reset();
  if (length == 0) {
    connection_.check_liveness();
    return std::nullopt;
  }

  const Result result{PQgetResult(connection_.handle())};
  if (result.status() == PGRES_FATAL_ERROR) {
    if (guard_) PublicationGuard::check(result);
    connection_.finish();
    throw stream_error(connection_, result, slot_);
  }
  throw Error{ErrorKind::disconnected, ""};
}

Frame CopyStream::await_frame() {
  const auto send_status = [&](bool reply_requested) {
    send(encode({.reply_requested = reply_requested}, std::chrono::system_clock::now(), dialect()));
  };
  std::optional<std::string_view> bytes = receive();
  for (Instant next_request = bytes ? never : Clock::now() + 1s; !bytes; bytes = receive()) {
    // A busy server with nothing to send reports its position only if it is asked.
    if (Clock::now() >= next_request) {
      send_status(/*reply_requested=*/true);
      next_request = Clock::now() + 1s;
    }
    Watch wait = watch();
    wait.deadline = std::min(wait.deadline, next_request);
    connection_.waiter().await(wait);
  }
  const Frame frame = parse_frame(*bytes, dialect());
  const auto* const keepalive = std::get_if<Keepalive>(&frame);
  if (keepalive != nullptr && (keepalive->reply_requested || awaits_answer_to_any_keepalive()))
    send_status(/*reply_requested=*/false);
  return frame;
}

void CopyStream::send(std::span<const char> message) {
  if (PQputCopyData(connection_.handle(), message.data(), static_cast<int>(message.size())) <= 0)
    throw connection_.loss("send feedback packet");
  flush();
}

Watch CopyStream::watch() const {
  Watch watch = connection_.watch();
  if (unsent_) watch.events |= POLLOUT;
  return watch;
}

bool CopyStream::is_unix_socket() const {
  int domain = 0;
  socklen_t size = sizeof domain;
  ::getsockopt(connection_.socket(), SOL_SOCKET, SO_DOMAIN, &domain, &size);
  return domain == AF_UNIX;
}

bool CopyStream::awaits_answer_to_any_keepalive() const {
  // openGauss would send another keepalive for each answer that does not confirm everything.
  if (dialect() == Dialect::opengauss) return false;
  const int version = connection_.server_version();
  return std::ranges::any_of(std::array{90523, 90619, 100014, 110009, 120004}, [&](int mended) {
    return version < mended && (version / 100 == mended / 100 || version < 90500);
  });
}

void CopyStream::end(Instant deadline) {
  if (PQputCopyEnd(connection_.handle(), nullptr) <= 0)
    throw connection_.loss("send copy-end packet");
  flush();
  try {
    await_end(deadline);
  } catch (const Error&) {
    // openGauss answers by closing the connection.
    if (dialect() == Dialect::opengauss && !connection_.is_open()) return;
    throw;
  }

  // The server has answered our CopyDone, or has failed. It keeps the slot until it has sent the
  // rest of its transaction.
  try {
    const auto result = connection_.finish(deadline);
    if (result && !result->succeeded()) throw stream_error(connection_, *result, slot_);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::interrupted) throw;
  }
}

void CopyStream::await_end(Instant deadline) {
  // In the middle of a transaction the server reads our messages only while it cannot send. So we
  // stop reading until its buffers are full.
  for (Duration pause = 50ms; !discard_until(Clock::now() + 50ms);
       pause = std::min<Duration>(pause * 2, 1s)) {
    if (Clock::now() >= deadline)
      throw Error{ErrorKind::disconnected, "the server did not answer the end of the stream"};
    connection_.check_liveness();
    connection_.waiter().await({.deadline = Clock::now() + pause});
  }
}

bool CopyStream::worth_reading(int fruitless_reads) const {
  // An encrypted read takes one record, whose end can stay in the library, unseen by poll().
  if (is_encrypted_) return fruitless_reads < 2;
  // libpq always asks for more than this size, so a read that brought less has emptied the socket.
  constexpr std::size_t short_read = 6000;
  return from_last_read_.value_or(short_read) >= short_read;
}

// Grows libpq's input buffer, so that a backlog is read in one go and not 16 kB at a time. Each
// read makes TCP acknowledge, and the server then pays for a packet with every message. libpq
// doubles its buffer only when asked to read into a full one, hence the extra read.
void CopyStream::widen_reads() {
  constexpr std::size_t wide_enough = std::size_t{1} << 20U;
  constexpr int worth_it = 16 << 10;
  if (!from_last_read_ || is_encrypted_) return;
  widest_read_ = std::max(widest_read_, *from_last_read_);
  if (widest_read_ < wide_enough && connection_.bytes_waiting() > worth_it) read_socket();
}

int CopyStream::take_buffered() {
  const int length = connection_.take_copy_data(message_);
  if (length < -1) throw connection_.loss("read COPY data");
  return length;
}

void CopyStream::read_socket() {
  if (unsent_) flush();
  if (!connection_.read_socket()) throw connection_.loss("receive data from WAL stream");
}

void CopyStream::flush() {
  const int status = PQflush(connection_.handle());
  if (status < 0) throw connection_.loss("send feedback packet");
  unsent_ = status > 0;
}

bool CopyStream::discard_until(Instant deadline) {
  Watch readable = watch();
  readable.deadline = deadline;
  for (;;) {
    const int length = take_buffered();
    if (length < 0) return true;
    if (length > 0) continue;
    if (Clock::now() >= deadline) return false;
    connection_.waiter().await(readable);
    read_socket();
  }
}

}  // namespace walcat::pg
