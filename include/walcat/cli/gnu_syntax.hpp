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
/// It stops after --help or --version, and prints only with `print_errors`.
Tokens tokenize(const CLI::App& app, const OwnOptions& own, std::span<char* const> argv,
                bool print_errors = false);

/// Runs the options' handlers, in order. Afterwards `app` has counted these options alone.
void apply_options(CLI::App& app, std::span<const GivenOption> options);

/// What getopt_long() rejects, in its own words.
std::string explain_rejection(const CLI::App& app, const OwnOptions& own,
                              std::span<char* const> argv);

/// Names the long options that `word` was most likely meant to be, each after `dashes`. Empty if
/// none is near. `word` may have dashes and a value.
std::string hint_for_unknown(const CLI::App& app, std::string_view word, std::string_view dashes);

}  // namespace walcat::cli
