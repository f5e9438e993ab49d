#include "walcat/sink/file/output.hpp"

#include <fmt/core.h>

namespace walcat::sink {

void Output::sync_file() {
  if (data_unsynced_) file_->sync();
  data_unsynced_ = false;
  if (name_unsynced_) files_.sync_directory_of(path_);
  name_unsynced_ = false;
}

Error Output::deleted_error() const {
  return {ErrorKind::refused,
          fmt::format("file \"{}\" was deleted while it was being written", path_),
          "Its last changes were not confirmed. Compress or move a renamed file only once the new "
          "one is being written (logrotate: delaycompress)."};
}

}  // namespace walcat::sink
