#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "walcat/base/file_system.hpp"
#include "walcat/sink/file/checkpoint.hpp"

namespace walcat::sink {

/// Throws `refused` if the checkpoint is that of another slot, or of other options.
void require_same_stream(const Checkpoint& checkpoint, const std::string& path,
                         const std::string& slot, const std::vector<std::string>& options);

/// The file that agrees with the checkpoint, locked. That is `named`, the locked file at `path` if
/// there is one, or after a crash during a rotation the file that was renamed. Changes nothing, and
/// throws `refused` if there is no such file.
std::unique_ptr<File> find_output(FileSystem& files, const std::string& path,
                                  const Checkpoint& checkpoint, std::unique_ptr<File> named);

/// Null as for `open`. Throws `refused` if another walcat has the file.
std::unique_ptr<File> open_locked(FileSystem& files, const std::string& path, OpenMode mode);
Error in_use(const std::string& path);

// As in Checkpoint, for the bytes before `offset`.
std::uint32_t content_crc(const File& file, std::uint64_t offset);
std::uint32_t tail_crc(const File& file, std::uint64_t offset);

}  // namespace walcat::sink
