#include "walcat/sink/pipe/destination.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "walcat/base/file_system.hpp"
#include "walcat/sink/pipe/pipe_sink.hpp"

namespace walcat::sink {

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
