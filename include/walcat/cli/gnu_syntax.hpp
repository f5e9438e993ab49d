#pragma once

#include <span>
#include <string>
#include <vector>

#include "walcat/cli/option.hpp"

namespace walcat::cli {

/// A command line after getopt_long() has resolved its abbreviations and bundles.
struct Tokens {
  std::vector<GivenOption> options;
  std::vector<std::string> operands;
  /// Whether the tokens end early, at something that getopt_long() rejects.
  bool rejected = false;
  /// What it rejects, if that is no option at all.
  std::string unknown_word;
  /// Whether they end at --help or --version.
  bool only_prints = false;
};

/// Reads `argv` by GNU's rules. It stops after --help or --version, and prints only with
/// `print_errors`.
Tokens tokenize(const Options& declared, std::span<char* const> argv, bool print_errors = false);

/// What getopt_long() rejects, in its own words.
std::string explain_rejection(const Options& declared, std::span<char* const> argv);

}  // namespace walcat::cli
