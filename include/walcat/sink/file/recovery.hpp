#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "walcat/base/file_system.hpp"
#include "walcat/sink/file/checkpoint.hpp"

namespace walcat::sink {

/// What an earlier run with --exactly-once left behind.
struct Recovered {
  std::optional<Checkpoint> checkpoint;
  /// Locked, and in agreement with the checkpoint; null if there is neither. After a crash during
  /// a rotation it is the file that was renamed.
  std::unique_ptr<File> file;
};

/// Changes nothing. Throws `refused` if the file cannot be continued with this slot and options.
Recovered recover(FileSystem& files, const std::string& path, const std::string& slot,
                  const std::vector<std::string>& options);

/// Throws `refused` if another walcat has the file.
void lock_output(File& file, const std::string& path);
Error in_use(const std::string& path);

// As in Checkpoint, for the bytes before `offset`.
std::uint32_t content_crc(const File& file, std::uint64_t offset);
std::uint32_t tail_crc(const File& file, std::uint64_t offset);

}  // namespace walcat::sink
