#pragma once

#include <cstdint>

namespace walcat::sink {

/// Who holds the other end of a pipe or a socket.
enum class Reader : std::uint8_t {
  ancestor,  ///< A process that has started walcat, and so may be waiting for it to exit.
  other,
  hidden,  ///< /proc shows no reader, as when the reader belongs to another user.
};

/// `fd` is our end.
Reader find_reader(int fd);

}  // namespace walcat::sink
