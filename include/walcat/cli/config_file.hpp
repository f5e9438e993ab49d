#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "walcat/base/error.hpp"
#include "walcat/cli/gnu_syntax.hpp"

namespace walcat::cli {

/// The options in the files that the command line names with --config, without those that a later
/// file or the command line replaces.
class ConfigFiles {
 public:
  /// It reads on past a fault, because another line may say how faults are to be reported.
  ConfigFiles(const CLI::App& app, std::span<const GivenOption> command_line);

  bool empty() const { return entries_.empty(); }
  /// In lower case, and empty for a flag. Nothing if the option is not there.
  std::optional<std::string> find(std::string_view name) const;
  /// Runs the options' handlers. Throws at the first fault, and names its file and line.
  void apply(CLI::App& app) const;

 private:
  struct Entry {
    GivenOption given;
    /// Such as "app.conf:3".
    std::string place;
    /// A flag that is set to false.
    bool is_off = false;
  };

  std::vector<Entry> read(const CLI::App& app, const std::string& path);
  void remove_replaced_by(const auto& later_options);

  std::vector<Entry> entries_;
  std::optional<Error> fault_;
};

}  // namespace walcat::cli
