#include "walcat/sink/pipe/pipe_sink.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "walcat/base/file_system.hpp"
#include "walcat/base/log.hpp"

namespace walcat::sink {
namespace {

using namespace std::chrono_literals;

// Small, because a stop has to wait for the reader to get through it.
constexpr std::size_t pipe_queue_size = std::size_t{64} << 10U;

// How long a reader may read nothing before we stop waiting for it to empty the pipe.
constexpr Duration reader_timeout = 2s;

}  // namespace

// A terminal's Ctrl-C kills the reader too, with whatever it has read and not yet passed on. So we
// wait to see whether the reader survives before we confirm that.
Traits PipeSink::traits() const { return {.settle_time = 250ms}; }

void PipeSink::open(const Opening& /*opening*/) {
  wanted_ = true;
  finish_.reset();
}

void PipeSink::sync() {
  sync_offset_ = lines_.offset() + lines_.rest().size();
  last_activity_ = Clock::now();
}

void PipeSink::finish(Finish why) {
  finish_ = why;
  sync();
}

void PipeSink::halt() {
  wanted_ = false;
  lines_.drop_unbegun();
  if (lines_.rest().empty()) return;
  // A larger pipe takes the rest of the line even if the reader has stalled. The system may
  // refuse; then only the reader can help.
  const auto needed = static_cast<int>(std::min<std::size_t>(lines_.rest().size(), INT_MAX / 4));
  ::fcntl(pipe_.get(), F_SETPIPE_SZ, ::fcntl(pipe_.get(), F_GETPIPE_SZ) + needed + PIPE_BUF);
}

void PipeSink::close() {
  if (!lines_.rest().empty() && !state_.failure) {
    log::warn("the pipe has no room for the rest of its last line, which stays incomplete");
  }
}

bool PipeSink::full() const { return lines_.rest().size() >= pipe_queue_size; }

State PipeSink::poll() {
  try {
    if (wanted_ && !pipe_ && !state_.failure) connect();
    if (pipe_ && !state_.failure) {
      write_what_fits();
      note_reading();
      give_up_on_idle_reader();
    } else if (const auto position = pipe_ ? std::nullopt : lines_.take_marks(0)) {
      state_.accepted = state_.durable = *position;  // There is nothing to read before it.
    }
  } catch (const Error& error) {
    state_.failure = error;
  }
  state_.progress = read_;
  state_.opening = wanted_ && !pipe_;
  state_.undelivered = !lines_.rest().empty();
  state_.unconsumed = read_ < lines_.offset();
  // Lines that the sync was to wait for may have been dropped since.
  state_.syncing =
      read_ < sync_offset_ && (state_.undelivered || state_.unconsumed) && !state_.failure;
  return state_;
}

Watch PipeSink::watch() const {
  if (state_.failure) return {};
  // Even without events, poll() reports that the reader is gone.
  Watch watch{.fd = pipe_.get(), .events = state_.undelivered ? short{POLLOUT} : short{0}};
  // No event tells that a reader has come, or has read from a pipe that was not full.
  if (state_.syncing || state_.opening || (watches_progress_ && state_.unconsumed)) {
    const Instant now = Clock::now();
    watch.deadline = now + std::clamp<Duration>((now - last_activity_) / 2, 500us, 100ms);
  }
  return watch;
}

void PipeSink::connect() {
  pipe_ = Descriptor{path_ == "-" ? ::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                                  : ::open(path_.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC)};
  // ENXIO: a named pipe has no reader yet.
  if (!pipe_ && errno != ENXIO) throw open_error(errno, path_);
}

void PipeSink::write_what_fits() {
  while (!lines_.rest().empty()) {
    const std::size_t limit = room();
    if (limit == 0) break;
    const std::size_t whole = lines_.whole_lines(limit);
    const std::size_t size = whole != 0 ? whole : limit;
    const ssize_t written = ::write(pipe_.get(), lines_.rest().data(), size);
    if (written < 0 && (errno == EAGAIN || errno == EINTR)) break;
    if (written < 0) throw write_error(errno, size, path_);
    lines_.consume(static_cast<std::size_t>(written));
  }
  if (!full()) lines_.compact();
  state_.accepted = lines_.last_mark(lines_.offset()).value_or(state_.accepted);
}

void PipeSink::note_reading() {
  // Other writers' bytes count as ours here, which errs on the safe side.
  const std::uint64_t read = lines_.offset() - std::min<std::uint64_t>(unread(), lines_.offset());
  // In this order, so that what a reader took just before it died does not count.
  if ((readiness() & POLLERR) != 0) throw write_error(EPIPE, lines_.rest().size(), path_);
  if (read > read_) {
    read_ = read;
    last_activity_ = unread_since_ = Clock::now();
  }
  unread_since_ = read_ < lines_.offset() ? std::min(unread_since_, Clock::now()) : never;
  state_.durable = lines_.take_marks(read_).value_or(state_.durable);
}

void PipeSink::give_up_on_idle_reader() {
  if (!finish_ || finish_ == Finish::drained || !lines_.rest().empty()) return;
  if (unread_since_ == never || Clock::now() < unread_since_ + reader_timeout) return;
  sync_offset_ = 0;
  if (finish_ == Finish::stopped) return;
  // A script may wait for us to exit before it reads, which pg_recvlogical allows.
  log::debug("nothing is being read from the pipe; confirming what it holds");
  read_ = lines_.offset();
  note_reading();
}

std::size_t PipeSink::room() const {
  if (lines_.rest().size() > PIPE_BUF && unread() == 0) {
    return static_cast<std::size_t>(std::max(::fcntl(pipe_.get(), F_GETPIPE_SZ), PIPE_BUF));
  }
  return (readiness() & POLLOUT) != 0 ? PIPE_BUF : 0;
}

std::size_t PipeSink::unread() const {
  int size = 0;
  if (::ioctl(pipe_.get(), FIONREAD, &size) != 0) throw write_error(errno, 0, path_);
  return static_cast<std::size_t>(size);
}

short PipeSink::readiness() const {
  pollfd status{.fd = pipe_.get(), .events = POLLOUT};
  while (::poll(&status, 1, 0) < 0 && errno == EINTR) {
  }
  return status.revents;
}

}  // namespace walcat::sink
