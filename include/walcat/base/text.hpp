#pragma once

#include <algorithm>
#include <cctype>
#include <charconv>
#include <functional>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

namespace walcat {

inline constexpr std::string_view white_space = " \t\r\n\f\v";

constexpr std::string_view trim(std::string_view text) {
  const auto first = text.find_first_not_of(white_space);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(white_space) - first + 1);
}

constexpr bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// Removes `prefix` if the text begins with it, and returns whether it did.
constexpr bool consume(std::string_view& text, std::string_view prefix) {
  const bool is_there = text.starts_with(prefix);
  if (is_there) text.remove_prefix(prefix.size());
  return is_there;
}

inline std::string lower_case(std::string_view text) {
  std::string lower{text};
  std::ranges::transform(lower, lower.begin(),
                         [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  return lower;
}

/// Returns the text on one line, without control characters.
inline std::string printable(std::string_view text) {
  std::string line;
  for (const char c : text) {
    const bool control = static_cast<unsigned char>(c) < ' ' || c == '\x7f';
    if (!control || !line.ends_with(' ')) line += control ? ' ' : c;
  }
  return line;
}

void append_hex(std::string& out, const std::ranges::range auto& bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  for (const auto byte : bytes) {
    const auto code = static_cast<unsigned char>(byte);
    (out += digits[code / 16U]) += digits[code % 16U];
  }
}

/// Joins the texts that a function gives for the items.
template <typename Range>
std::string listed(Range&& items, const auto& text_of, std::string_view between = ", ") {
  std::string list;
  for (const auto& item : std::forward<Range>(items))
    list.append(list.empty() ? "" : between).append(std::invoke(text_of, item));
  return list;
}

/// An empty text has no parts.
inline std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t begin = 0; !text.empty() && begin <= text.size();) {
    const std::size_t end = std::min(text.find(separator, begin), text.size());
    parts.push_back(text.substr(begin, end - begin));
    begin = end + 1;
  }
  return parts;
}

// These three follow SQL, which doubles a quote inside a quoted text. For `closing_quote` and
// `unquote`, the first character of `text` is the opening quote.

inline std::string enquote(std::string_view text, char quote) {
  std::string result{quote};
  for (const char c : text) result.append(c == quote ? 2 : 1, c);
  return result + quote;
}

/// Returns the offset of the closing quote, or npos if there is none.
constexpr std::size_t closing_quote(std::string_view text) {
  std::size_t at = text.find(text.front(), 1);
  while (at < text.size() - 1 && text[at + 1] == text.front()) at = text.find(text.front(), at + 2);
  return at;
}

inline std::string unquote(std::string_view text) {
  std::string result;
  for (std::size_t at = 1; at + 1 < text.size(); at += text[at] == text.front() ? 2U : 1U) {
    result += text[at];
  }
  return result;
}

/// The number that all of `text` spells, if it fits the type.
template <std::integral Number>
std::optional<Number> parse_number(std::string_view text, int base = 10) {
  Number value{};
  const char* last = std::to_address(text.end());
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), last, value, base);
  if (error != std::errc{} || end != last) return std::nullopt;
  return value;
}

}  // namespace walcat
