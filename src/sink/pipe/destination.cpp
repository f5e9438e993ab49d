#include "walcat/sink/pipe/destination.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "walcat/base/file_system.hpp"
#include "walcat/sink/pipe/pipe_sink.hpp"

namespace walcat::sink {

namespace {

class PipeDestination final : public Destination {
 public:
  explicit PipeDestination(std::string path) : path_(std::move(path)) {}

  Description description() const override { return {.name = "file \"" + path_ + '"'}; }
  std::unique_ptr<Sink> open() override { return std::make_unique<PipeSink>(path_); }

  void require_writable() const override {
    if (path_ != "-" && ::access(path_.c_str(), W_OK) != 0) throw open_error(errno, path_);
  }

 private:
  std::string path_;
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

std::unique_ptr<Destination> pipe_destination(std::string path) {
  return std::make_unique<PipeDestination>(std::move(path));
}

}  // namespace walcat::sink
