#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_set>

namespace walcat::change {

/// Tells the user where the output may not be what they asked for, and does not repeat itself.
class Warnings {
 public:
  /// Quiet warnings are for a look ahead at what a run will warn of anyway.
  explicit Warnings(bool strict, bool is_quiet = false) : strict_(strict), is_quiet_(is_quiet) {}

  void refuse_losses() { refuses_losses_ = true; }

  bool is_strict() const { return strict_; }
  void warn(const std::string& message);
  /// Warns of what walcat cannot know, and of what it assumes. With --strict, throws `refused`.
  void doubt(std::string_view unknown, std::string_view assumption);
  /// The same for what the format cannot hold, which also throws after `refuse_losses`.
  void loss(std::string_view cause, std::string_view result);

 private:
  bool strict_;
  bool is_quiet_;
  bool refuses_losses_ = false;
  std::unordered_set<std::size_t> given_;  ///< The hashes of the warnings given so far.
};

}  // namespace walcat::change
