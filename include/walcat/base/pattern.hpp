#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace walcat {

/// A shell pattern for one name, in UTF-8. It matches as typed, or with its unquoted letters in
/// lower case, as SQL would read them. What is in double quotes is taken literally.
class Glob {
 public:
  /// Returns nothing if the text is empty, or leaves a quote, a bracket or an escape open.
  static std::optional<Glob> parse(std::string_view text);

  bool matches(const std::string& name) const;
  /// If the pattern has no wildcard, all names that match it.
  const std::vector<std::string>& literals() const { return literals_; }
  /// The texts between its wildcards, in lower case.
  const std::vector<std::string>& fragments() const { return fragments_; }

 private:
  std::vector<std::string> patterns_;  ///< For fnmatch().
  std::vector<std::string> literals_;
  std::vector<std::string> fragments_;
};

/// Globs joined by dots, such as public.order*.
class Pattern {
 public:
  /// The longest text of a pattern, in bytes. A name in PostgreSQL has at most 63.
  static constexpr std::size_t longest = 1024;

  static std::optional<Pattern> parse(std::string_view text, std::size_t most_parts);

  /// Returns the whole text as one pattern. If the text has unquoted commas, also returns each item
  /// between them, once. Empty if neither reading is valid.
  static std::vector<Pattern> parse_list(std::string_view text, std::size_t most_parts);

  /// Compares from the right, so the pattern "t" matches the table t in any schema.
  bool matches(const std::vector<std::string>& names) const;
  Pattern without_last_part() const;
  Pattern last_part() const;
  const std::vector<Glob>& parts() const { return parts_; }
  const std::string& text() const { return text_; }
  /// The user's whole argument, if `parse_list` read that both as one pattern and as a list with
  /// this item. Otherwise the same as `text`.
  const std::string& argument() const { return list_ ? *list_ : text_; }

 private:
  std::string text_;
  std::shared_ptr<const std::string> list_;
  std::vector<Glob> parts_;
};

using Patterns = std::vector<Pattern>;

}  // namespace walcat
