#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "walcat/sink/resume_file.hpp"

namespace walcat::sink {

/// Says that the first `offset` bytes of a file hold the stream up to a position.
struct Checkpoint {
  ResumePoint point;
  std::string slot;
  std::vector<std::string> options;  ///< What shapes the output, in UTF-8.

  FileId file;
  std::uint64_t offset = 0;
  std::uint32_t content_crc = 0;  ///< Of all bytes before the offset.
  std::uint32_t tail_crc = 0;     ///< Of the last `tail_size` of them.

  /// The offset and the content's CRC when the point became provisional.
  std::uint64_t snapshot_offset = 0;
  std::uint32_t snapshot_crc = 0;

  static constexpr std::uint64_t tail_size = 4096;

  bool operator==(const Checkpoint&) const = default;
};

std::string checkpoint_path(const std::string& output_path);
ResumeFile checkpoint_file(FileSystem& files, const std::string& output_path);

// As ResumeFile's `load` and `store`.
std::optional<Checkpoint> load_checkpoint(ResumeFile& file, SourceStates& states);
void store_checkpoint(ResumeFile& file, const Checkpoint& checkpoint);

}  // namespace walcat::sink
