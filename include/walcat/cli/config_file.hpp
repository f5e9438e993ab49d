#pragma once

#include <optional>
#include <vector>

#include "walcat/base/error.hpp"
#include "walcat/cli/option.hpp"

namespace walcat::cli {

struct MergedOptions {
  std::vector<GivenOption> options;
  /// The first in a file. Reading goes on, because another line may say how to report faults.
  std::optional<Error> fault;
};

/// The options of the files that --config names, and then those of the command line. Options that a
/// later file or the command line replaces are left out.
MergedOptions merge_config_files(const Options& declared, std::vector<GivenOption> command_line);

/// The error, with the file and the line in front if the option has come from a file.
Error at_place(const Error& error, std::string_view place);

}  // namespace walcat::cli
