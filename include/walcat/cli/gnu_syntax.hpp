#pragma once

#include <span>
#include <string>
#include <vector>

#include "walcat/cli/options.hpp"

namespace walcat::cli {

/// A command line after getopt_long() has resolved its abbreviations and bundles.
struct Tokens {
  /// "--full-name", each followed by its value if it takes one.
  std::vector<std::string> options;
  std::vector<std::string> operands;
  /// Whether the tokens end early, at something that getopt_long() rejects.
  bool rejected = false;
};

/// Reads `argv` by GNU's rules, which CLI11 alone does not follow, with the options of `app`.
/// It stops after --help or --version, and prints nothing.
Tokens tokenize(const CLI::App& app, const OwnOptions& own, std::span<char* const> argv);

/// What getopt_long() rejects, in its own words.
std::string explain_rejection(const CLI::App& app, const OwnOptions& own,
                              std::span<char* const> argv);

}  // namespace walcat::cli
