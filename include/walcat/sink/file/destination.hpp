#pragma once

#include <functional>
#include <string>
#include <vector>

#include "walcat/sink/abilities.hpp"
#include "walcat/sink/destination.hpp"
#include "walcat/sink/file/rotation.hpp"

namespace walcat::sink {

inline constexpr Abilities file_abilities{.name = "a file", .exactly_once = true, .rotates = true};
inline constexpr Abilities standard_output_abilities{.name = "standard output"};

struct FileSettings {
  /// "-" is standard output.
  std::string path;
  bool syncs = true;
  RotationSettings rotation;
  /// Keep a checkpoint. It can be continued only with the same slot and options.
  bool exactly_once = false;
  std::string slot;
  std::vector<std::string> options;
  /// The options that begin with one of these may change.
  std::vector<std::string> free_options;
  /// Says, once for each request, that the file may have been renamed. May be null.
  std::function<bool()> take_reopen_request;
};

/// A file, a terminal or a device.
Destination file_destination(const FileSettings& settings);

}  // namespace walcat::sink
