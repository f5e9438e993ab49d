#pragma once

#include <span>

#include "walcat/cli/gnu_syntax.hpp"

namespace walcat::cli {

/// Runs the handlers of the options in the files that the command line names with --config, except
/// for those that a later file or the command line replaces. An error names its file and line.
void apply_config_files(CLI::App& app, std::span<const GivenOption> command_line);

}  // namespace walcat::cli
