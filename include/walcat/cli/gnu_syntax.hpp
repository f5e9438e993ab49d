#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "walcat/cli/options.hpp"

namespace walcat::cli {

struct GivenOption {
  const CLI::Option* option = nullptr;
  /// Nothing for a flag.
  std::optional<std::string> value;
};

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

/// Reads `argv` by GNU's rules, which CLI11 alone does not follow, with the options of `app`.
/// It stops after --help or --version, and prints nothing.
Tokens tokenize(const CLI::App& app, const OwnOptions& own, std::span<char* const> argv);

/// Runs the options' handlers, in order. Afterwards `app` has counted these options alone.
void apply_options(CLI::App& app, std::span<const GivenOption> options);

/// What getopt_long() rejects, in its own words.
std::string explain_rejection(const CLI::App& app, const OwnOptions& own,
                              std::span<char* const> argv);

}  // namespace walcat::cli
