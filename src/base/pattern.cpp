#include "walcat/base/pattern.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <unordered_set>

#include "walcat/base/text.hpp"
#include "walcat/base/utf8_locale.hpp"

namespace walcat {
namespace {

constexpr auto npos = std::string_view::npos;

/// The length of the character, escape, bracket expression or quoted text that `text` begins
/// with; npos if it is left open.
std::size_t token_size(std::string_view text) {
  text = text.substr(0, Pattern::longest);
  std::size_t last = 0;
  if (text.front() == '\\') {
    last = text.size() > 1 ? 1 : npos;
  } else if (text.front() == '[') {
    // The first member may be "]", and a class like [:digit:] has a "]" too. Neither ends the set.
    std::size_t at = text.starts_with("[!") || text.starts_with("[^") ? 2 : 1;
    do {
      const auto end =
          text.substr(std::min(at, text.size())).starts_with("[:") ? text.find(":]", at) : npos;
      at = end != npos ? end + 2 : at + 1;
    } while (at < text.size() && text[at] != ']');
    last = at < text.size() ? at : npos;
  } else if (text.front() == '"') {
    last = closing_quote(text);
  }
  return last == npos ? npos : last + 1;
}

/// Splits at separators outside quotes and brackets. An unclosed quote or bracket takes the rest.
std::vector<std::string_view> split_unquoted(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  std::size_t begin = 0;
  for (std::size_t at = 0; at < text.size();
       at += std::min(token_size(text.substr(at)), text.size())) {
    if (text[at] != separator) continue;
    parts.push_back(text.substr(begin, at - begin));
    begin = at + 1;
  }
  parts.push_back(text.substr(begin));
  return parts;
}

std::string escaped(std::string_view literal) {
  std::string pattern;
  for (const char c : literal) {
    if (contains("*?[\\", {&c, 1})) pattern += '\\';
    pattern += c;
  }
  return pattern;
}

/// Folding to lower case may change nothing, and then there is only one name.
std::vector<std::string> distinct(std::string typed, std::string folded) {
  if (typed == folded) return {std::move(typed)};
  return {std::move(typed), std::move(folded)};
}

}  // namespace

std::optional<Glob> Glob::parse(std::string_view text) {
  std::string pattern;
  std::string folded_pattern;
  std::string name;
  std::string folded_name;
  std::vector<std::string> fragments(1);
  bool wild = false;
  for (text = trim(text); !text.empty();) {
    const std::size_t size = token_size(text);
    if (size == npos) return std::nullopt;
    const std::string_view token = text.substr(0, size);
    text.remove_prefix(size);

    if (token.front() == '"' || token.front() == '\\') {
      const std::string literal =
          token.front() == '"' ? unquote(token) : std::string{token.substr(1)};
      pattern += escaped(literal);
      folded_pattern += escaped(literal);
      name += literal;
      folded_name += literal;
      fragments.back() += lower_case(literal);
    } else {
      if (contains("*?[", token.substr(0, 1))) {
        wild = true;
        fragments.emplace_back();
      } else {
        fragments.back() += lower_case(token);
      }
      pattern += token;
      folded_pattern += token.front() == '[' ? std::string{token} : lower_case(token);
      name += token;
      folded_name += lower_case(token);
    }
  }
  if (pattern.empty()) return std::nullopt;
  Glob glob;
  glob.patterns_ = distinct(pattern, folded_pattern);
  std::erase(fragments, "");
  glob.fragments_ = std::move(fragments);
  if (!wild) glob.literals_ = distinct(name, folded_name);
  return glob;
}

bool Glob::matches(const std::string& name) const {
  if (!literals_.empty()) return std::ranges::find(literals_, name) != literals_.end();
  const Utf8Locale locale;  // So that ? stands for a character, not for a byte.
  return std::ranges::any_of(patterns_, [&](const std::string& pattern) {
    return ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  });
}

std::optional<Pattern> Pattern::parse(std::string_view text, std::size_t most_parts) {
  Pattern pattern;
  pattern.text_ = trim(text);
  if (pattern.text_.size() > longest) return std::nullopt;
  for (const std::string_view part : split_unquoted(pattern.text_, '.')) {
    auto glob = Glob::parse(part);
    if (!glob || pattern.parts_.size() == most_parts) return std::nullopt;
    pattern.parts_.push_back(*std::move(glob));
  }
  return pattern;
}

Patterns Pattern::parse_list(std::string_view text, std::size_t most_parts) {
  Patterns patterns;
  std::shared_ptr<const std::string> list;
  if (auto whole = parse(text, most_parts)) {
    list = std::make_shared<const std::string>(whole->text_);
    patterns.push_back(*std::move(whole));
  }
  const auto items = split_unquoted(text, ',');
  if (items.size() == 1) return patterns;
  for (std::unordered_set<std::string_view> seen; const std::string_view item : items) {
    if (trim(item).empty() || !seen.insert(trim(item)).second) continue;
    auto pattern = parse(item, most_parts);
    if (!pattern) {
      patterns.resize(list ? 1 : 0);
      break;
    }
    patterns.emplace_back(*std::move(pattern)).list_ = list;
  }
  return patterns;
}

Pattern Pattern::without_last_part() const {
  Pattern rest = *this;
  rest.parts_.pop_back();
  return rest;
}

Pattern Pattern::last_part() const {
  Pattern last = *this;
  last.parts_ = {parts_.back()};
  return last;
}

bool Pattern::matches(const std::vector<std::string>& names) const {
  return parts_.size() <= names.size() &&
         std::equal(parts_.rbegin(), parts_.rend(), names.rbegin(),
                    [](const Glob& glob, const std::string& name) { return glob.matches(name); });
}

}  // namespace walcat
