#include "walcat/sink/pipe/destination.hpp"

#include <fcntl.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstddef>
#include <string_view>

#include "walcat/base/descriptor.hpp"
#include "walcat/base/file_system.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/timeouts.hpp"
#include "walcat/sink/lines.hpp"
#include "walcat/sink/pipe/reader.hpp"

namespace walcat::sink {
namespace {

using namespace std::chrono_literals;

// The queue is small, because a stop has to wait for the reader to get through it.
constexpr std::size_t pipe_queue_size = std::size_t{64} << 10U;

// How long a reader may read nothing before we ask whether to go on waiting. By then a shell has
// also closed its own copy of a pipeline's read end.
constexpr Duration reader_timeout = 2s;

// At the end of a stream, what was read counts as durable only if the reader is still there this
// much later. A reader that exits early, as head does, drops the rest of the block that it read.
constexpr Duration time_to_exit = 50ms;

/// Our end of a pipe or of a stream socket. Other processes may share the descriptor, so we must
/// not make it non-blocking. Still, no call here waits. Failures throw `write` or `reader_gone`.
class Channel {
 public:
  /// `path` names a pipe, or is "-" for standard output.
  explicit Channel(std::string path) : path_(std::move(path)) {}

  /// Does nothing while a named pipe has no reader.
  void open() {
    const int fd = path_ == "-" ? ::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                                : ::open(path_.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 && errno != ENXIO) throw open_error(errno, path_);
    end_ = Descriptor{fd};
    is_socket_ = file_type(path_) == S_IFSOCK;
  }

  bool is_open() const { return static_cast<bool>(end_); }
  int fd() const { return end_.get(); }

  /// How much one write may offer, if `wanted` bytes are waiting.
  std::size_t room(std::size_t wanted) const {
    // A Unix socket takes this much whole or not at all, as a pipe does with PIPE_BUF.
    if (is_socket_) return std::size_t{32} << 10U;
    if (wanted > PIPE_BUF && unread() == 0)
      return static_cast<std::size_t>(std::max(::fcntl(fd(), F_GETPIPE_SZ), PIPE_BUF));
    return (readiness(fd(), POLLOUT) & POLLOUT) != 0 ? PIPE_BUF : 0;
  }

  /// Returns how many bytes were taken.
  std::size_t write(std::string_view bytes) const {
    const ssize_t written = is_socket_ ? ::send(fd(), bytes.data(), bytes.size(), MSG_DONTWAIT)
                                       : ::write(fd(), bytes.data(), bytes.size());
    if (written >= 0) return static_cast<std::size_t>(written);
    if (errno == EAGAIN || errno == EINTR) return 0;
    throw write_error(errno == ECONNRESET ? EPIPE : errno, bytes.size(), path_);
  }

  /// Asks for room for this many more bytes. The system may refuse.
  void grow(std::size_t size) const {
    const auto more = static_cast<int>(std::min<std::size_t>(size, INT_MAX / 4)) + PIPE_BUF;
    if (is_socket_) {
      const int most = INT_MAX / 2;  // The system cuts it down to its own limit.
      ::setsockopt(fd(), SOL_SOCKET, SO_SNDBUF, &most, sizeof most);
    } else {
      ::fcntl(fd(), F_SETPIPE_SZ, ::fcntl(fd(), F_GETPIPE_SZ) + more);
    }
  }

  /// How many written bytes are unread. That is exact for a pipe. For a Unix socket it includes the
  /// kernel's overhead, and for TCP it is what the other host has not acknowledged.
  std::size_t unread() const {
    int size = 0;
    if (::ioctl(fd(), is_socket_ ? SIOCOUTQ : FIONREAD, &size) != 0)
      throw write_error(errno, 0, path_);
    return static_cast<std::size_t>(size);
  }

  /// Throws if the reader is gone. `unwritten` is for the message.
  void require_reader(std::size_t unwritten) const {
    if ((readiness(fd(), POLLOUT) & (POLLERR | POLLHUP)) != 0)
      throw write_error(EPIPE, unwritten, path_);
  }

 private:
  std::string path_;
  Descriptor end_;
  bool is_socket_ = false;
};

/// Writes to a pipe or a stream socket. Output counts as durable once the reader has read it.
///
/// It writes only what is sure to fit, so the pipe ends at a line's end unless a line is longer
/// than PIPE_BUF.
class PipeSink final : public RecordSink {
 public:
  /// `path` names a pipe, or is "-" for standard output.
  explicit PipeSink(std::string path) : channel_(std::move(path)) {}

  // A terminal's Ctrl-C kills the reader too, with whatever it has read and not yet passed on. So
  // we wait to see whether the reader survives before we confirm that.
  Traits traits() const override { return {.settle_time = 250ms}; }

  void open(const ResumePoint& /*point*/, const SourceStates& /*changes*/) override {
    wanted_ = true;
    finish_.reset();
  }

  void write(const Record& record) override { lines_.append(record); }
  void mark(const Mark& mark, const SourceStates& /*changes*/) override { lines_.mark(mark); }
  void retract() override { lines_.drop_unmarked(); }

  void sync(std::optional<Finish> finish) override {
    if (finish) finish_ = finish;
    sync_offset_ = lines_.offset() + lines_.rest().size();
    last_activity_ = Clock::now();
  }

  /// Cancels the finish. Unread lines may count as read only if the stream has reached its end.
  void idle() override { finish_.reset(); }
  void retry() override { state_.failure.reset(); }

  void halt() override {
    wanted_ = false;
    lines_.drop_unbegun();
    // A larger pipe takes the rest of the line even if the reader has stalled.
    if (!lines_.rest().empty()) channel_.grow(lines_.rest().size());
  }

  void close() override {
    if (!lines_.rest().empty() && !state_.failure) {
      log::warn("the pipe has no room for the rest of its last line, which stays incomplete");
    }
    if (reader_ == Reader::hidden && finish_ == Finish::end_position && !state_.failure) {
      log::write(
          log::Level::warning,
          "the rest of the output is unread and unconfirmed; the next run repeats it",
          "walcat cannot see who holds the pipe. Read it while walcat runs, write to a file, "
          "or run both as one user.");
    }
  }

  bool full() const override { return lines_.rest().size() >= pipe_queue_size; }

  State poll(const Polling& polling) override {
    watches_progress_ = polling.watches_progress;
    try {
      if (wanted_ && !channel_.is_open() && !state_.failure) channel_.open();
      if (channel_.is_open() && !state_.failure) {
        write_what_fits();
        note_reading();
        give_up_on_idle_reader();
      } else if (const auto mark = channel_.is_open() ? std::nullopt : lines_.take_marks(0)) {
        state_.accepted = state_.durable = *mark;  // There is nothing to read before it.
      }
    } catch (const Error& error) {
      state_.failure = error;
    }
    state_.progress = read_;
    state_.opening = wanted_ && !channel_.is_open();
    state_.undelivered = !lines_.rest().empty();
    state_.unconsumed = read_ < lines_.offset();
    // Lines that the sync was to wait for may have been dropped since.
    const bool awaits_reading = read_ < sync_offset_ && (state_.undelivered || state_.unconsumed);
    state_.syncing = (awaits_reading || is_settling_) && !state_.failure;
    state_.has_own_limit =
        finish_ == Finish::end_position && !state_.undelivered && reader_ != Reader::other;
    return state_;
  }

  Watch watch() const override {
    if (state_.failure) return {};
    // Even without events, poll() reports that the reader is gone.
    Watch watch{.fd = channel_.fd(), .events = state_.undelivered ? short{POLLOUT} : short{0}};
    // No event tells that a reader has come, or has read from a pipe that was not full.
    if (state_.syncing || state_.opening || (watches_progress_ && state_.unconsumed)) {
      const Instant now = Clock::now();
      watch.deadline = now + std::clamp<Duration>((now - last_activity_) / 2, 500us, 100ms);
    }
    return watch;
  }

 private:
  void write_what_fits() {
    while (!lines_.rest().empty()) {
      const std::size_t limit = channel_.room(lines_.rest().size());
      if (limit == 0) break;
      const std::size_t whole = lines_.whole_lines(limit);
      const std::size_t written =
          channel_.write(lines_.rest().substr(0, whole != 0 ? whole : limit));
      if (written == 0) break;
      lines_.consume(written);
    }
    if (!full()) lines_.compact();
    state_.accepted = lines_.last_mark(lines_.offset()).value_or(state_.accepted);
  }

  void note_reading() {
    // Other writers' bytes count as ours here, which errs on the safe side.
    const std::uint64_t read =
        lines_.offset() - std::min<std::uint64_t>(channel_.unread(), lines_.offset());
    // Measure first and check the reader afterwards, so that a dead reader's last read is ignored.
    const Instant now = Clock::now();
    channel_.require_reader(lines_.rest().size());
    if (read > read_) {
      read_ = read;
      last_activity_ = last_read_ = unread_since_ = now;
      reader_.reset();
    }
    unread_since_ = read_ < lines_.offset() ? std::min(unread_since_, now) : never;
    is_settling_ = finish_ && finish_ != Finish::stopped && now < last_read_ + time_to_exit;
    if (!is_settling_) state_.durable = lines_.take_marks(read_).value_or(state_.durable);
  }

  /// Ends the last sync if the reader has stopped reading, and waiting for it may never end.
  void give_up_on_idle_reader() {
    if (!finish_ || finish_ == Finish::drained || !lines_.rest().empty()) return;
    if (unread_since_ == never || Clock::now() < unread_since_ + reader_timeout) return;
    if (finish_ == Finish::stopped) {
      sync_offset_ = 0;
      return;
    }
    if (!reader_) reader_ = find_reader(channel_.fd());
    if (reader_ == Reader::ancestor) {
      // A script may wait for us to exit before it reads, which pg_recvlogical allows.
      log::debug("the process that started walcat holds the pipe; confirming what is in it");
      read_ = lines_.offset();
      note_reading();
    } else if (reader_ == Reader::hidden &&
               Clock::now() >= unread_since_ + timeouts::scaled(timeouts::hidden_reader)) {
      // The reader may be such a script, or may yet fail. Exiting without confirming suits both.
      sync_offset_ = 0;
    }
  }

  Channel channel_;
  bool wanted_ = false;
  Lines lines_;
  std::uint64_t read_ = 0;
  std::uint64_t sync_offset_ = 0;
  /// When a sync last began, or the reader last read.
  Instant last_activity_;
  /// Since when there has been something to read, and none of it has been read.
  Instant unread_since_ = never;
  Instant last_read_;
  /// The stream has ended, and `time_to_exit` has not yet passed since the last read.
  bool is_settling_ = false;
  /// Who the reader is. It is looked up when the reader idles at the end position, and reset when
  /// it reads again.
  std::optional<Reader> reader_;
  std::optional<Finish> finish_;
  bool watches_progress_ = false;
  State state_;
};

}  // namespace

bool is_pipe_like(const std::string& path) {
  if (file_type(path) == S_IFIFO) return true;
  // Node.js and ksh make their pipes of sockets.
  int type = 0;
  socklen_t size = sizeof type;
  return path == "-" && ::getsockopt(STDOUT_FILENO, SOL_SOCKET, SO_TYPE, &type, &size) == 0 &&
         type == SOCK_STREAM;
}

Destination pipe_destination(const std::string& path) {
  const auto require_writable = [path] {
    if (path != "-" && ::access(path.c_str(), W_OK) != 0) throw open_error(errno, path);
  };
  return {.description = {.name = "file \"" + path + '"'},
          .open = [path] { return std::make_unique<PipeSink>(path); },
          .require_writable = require_writable};
}

}  // namespace walcat::sink
