#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "walcat/base/clock.hpp"
#include "walcat/base/error.hpp"
#include "walcat/base/lsn.hpp"
#include "walcat/base/pattern_set.hpp"

namespace CLI {
class App;
}

namespace walcat::cli {

using Text = const std::string&;

/// Declares options whose handlers run in the order of the command line, on unaltered text.
class Declarer {
 public:
  explicit Declarer(CLI::App& app);

  void flag(Text group, Text names, Text help, std::function<void()> handler);
  void flag(Text group, Text names, Text help, bool& target);
  void value(Text group, Text names, Text placeholder, Text help,
             std::function<void(Text)> handler);

 private:
  CLI::App& app_;
};

// These read an option's value, or throw `refused`.

Error invalid_value(Text value, std::string_view option, std::string hint = {});
Duration interval(Text value, std::string_view option);
Lsn position(Text value, std::string_view which);
Duration duration(Text value, std::string_view option);
std::uint64_t size(Text value, std::string_view option);
/// `shape` shows the parts that it may have: "[SCHEMA.]TABLE".
Pattern pattern(Text value, std::string_view option, std::string_view shape);
/// Adds the value to `patterns`, as typed and as a list.
void add_patterns(Text value, std::string_view option, std::string_view shape,
                  PatternSet& patterns);

}  // namespace walcat::cli
