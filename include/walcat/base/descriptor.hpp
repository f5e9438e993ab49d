#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace walcat {

/// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  int get() const { return fd_; }
  /// The caller has to close it.
  int release() { return std::exchange(fd_, -1); }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

/// A new pipe. Both ends are close-on-exec.
struct PipeEnds {
  /// `flags` are passed to pipe2(), in addition to O_CLOEXEC.
  explicit PipeEnds(int flags = 0);

  Descriptor read_end;
  Descriptor write_end;
};

/// Lets one thread end another's wait: readable from `notify` until `clear`.
class Notifier {
 public:
  Notifier();

  int fd() const { return event_.get(); }
  void notify() const;
  void clear() const;

 private:
  Descriptor event_;
};

/// $TMPDIR or else /var/tmp, because /tmp is often in memory.
std::string scratch_folder();
/// Creates a file there that has no name, so nobody else can open it, and it goes when it is
/// closed. After a failure the result is empty, and errno is set.
Descriptor open_scratch_file();

/// Blocks until all is written. After a failure it returns false, and errno is set.
[[nodiscard]] bool write_all(const Descriptor& descriptor, std::string_view bytes);

/// Which of these events of poll() the descriptor has now, and any error or hang-up.
short readiness(int fd, short events);

/// Fills closed standard descriptors with unwritable ones, so that no socket or file takes their
/// numbers and receives what was meant for the user.
void reserve_standard_descriptors();

/// Throws `refused` if standard output is closed or read-only.
void require_writable_stdout();

}  // namespace walcat
