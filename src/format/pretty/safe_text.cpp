#include "walcat/format/pretty/safe_text.hpp"

#include <algorithm>
#include <cstdint>
#include <cuchar>
#include <cwchar>

#include <fmt/core.h>

#include "walcat/base/utf8_locale.hpp"

namespace walcat::format::pretty {
namespace {

constexpr std::string_view ellipsis = "…";

struct Character {
  std::string_view bytes;
  std::uint32_t code = 0;
  /// Negative unless it is a plain glyph.
  int width = -1;
};

/// These have no width, but would turn the rest of the line around.
bool sets_direction(std::uint32_t code) {
  return code == 0x61C || code == 0x200E || code == 0x200F || (code >= 0x202A && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::vector<Character> characters_of(std::string_view text) {
  const Utf8Locale locale;
  std::vector<Character> characters;
  characters.reserve(text.size());
  while (!text.empty()) {
    std::mbstate_t state{};
    char32_t code = 0;
    const std::size_t size = std::mbrtoc32(&code, text.data(), text.size(), &state);
    if (size == 0 || size > text.size()) {
      characters.push_back({text.substr(0, 1), static_cast<unsigned char>(text.front())});
    } else {
      characters.push_back({text.substr(0, size), code,
                            sets_direction(code) ? -1 : ::wcwidth(static_cast<wchar_t>(code))});
    }
    text.remove_prefix(characters.back().bytes.size());
  }
  return characters;
}

std::string escape_for(std::uint32_t code) {
  if (code == '\n') return "\\n";
  if (code == '\r') return "\\r";
  if (code == '\t') return "\\t";
  if (code < 0x80) return fmt::format("\\x{:02x}", code);
  return code <= 0xFFFF ? fmt::format("\\u{:04x}", code) : fmt::format("\\U{:08x}", code);
}

}  // namespace

SafeText::SafeText(std::string_view text, char quote) : closing_quote_(quote) {
  const std::vector<Character> characters = characters_of(text);
  const bool has_escapes =
      std::ranges::any_of(characters, [](const Character& one) { return one.width < 0; });
  const std::string_view mark{&quote, 1};
  if (quote == '\'' && has_escapes) append("E", 1);
  if (quote != '\0') append(mark, 1);
  for (const Character& character : characters) {
    if (character.width < 0) {
      const std::string escape = escape_for(character.code);
      append(escape, escape.size());
    } else if (character.bytes == mark || (has_escapes && character.bytes == "\\")) {
      append(std::string(2, character.bytes.front()), 2);
    } else {
      append(character.bytes, static_cast<std::size_t>(character.width));
    }
  }
  if (quote != '\0') append(mark, 1);
}

SafeText SafeText::literal(std::string_view text) { return {text, '\''}; }

SafeText SafeText::identifier(std::string_view text) {
  const bool is_plain =
      text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos;
  return {text, is_plain ? '\0' : '"'};
}

SafeText SafeText::shortened(std::size_t most) const {
  if (columns() <= most) return *this;
  SafeText result;
  if (most == 0) return result;
  const bool closes = closing_quote_ != '\0' && most > 3;
  const auto beyond = std::ranges::upper_bound(ends_, most - (closes ? 2 : 1), {}, &End::columns);
  result.ends_.assign(ends_.begin(), beyond);
  result.bytes_ = bytes_.substr(0, result.ends_.empty() ? 0 : result.ends_.back().bytes);
  result.append(ellipsis, 1);
  if (closes) result.append({&closing_quote_, 1}, 1);
  return result;
}

SafeText& SafeText::operator+=(const SafeText& other) {
  const End start{bytes_.size(), columns()};
  bytes_ += other.bytes_;
  for (const End& end : other.ends_)
    ends_.push_back({start.bytes + end.bytes, start.columns + end.columns});
  closing_quote_ = other.closing_quote_;
  return *this;
}

void SafeText::append(std::string_view glyph, std::size_t width) {
  bytes_ += glyph;
  ends_.push_back({bytes_.size(), columns() + width});
}

}  // namespace walcat::format::pretty
