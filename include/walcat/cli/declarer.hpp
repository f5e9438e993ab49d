#pragma once

#include <functional>
#include <string>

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
  /// For an option whose values add up, where `value` is for one whose last value wins.
  void repeatable(Text group, Text names, Text placeholder, Text help,
                  std::function<void(Text)> handler);

 private:
  CLI::App& app_;
};

}  // namespace walcat::cli
