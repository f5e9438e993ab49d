#include "walcat/sink/file/output.hpp"

#include <fmt/core.h>

namespace walcat::sink {

Error deleted_error(const std::string& path) {
  return {ErrorKind::refused,
          fmt::format("file \"{}\" was deleted while it was being written", path),
          "Its last changes were not confirmed. Compress or move a renamed file only once the new "
          "one is being written (logrotate: delaycompress)."};
}

}  // namespace walcat::sink
