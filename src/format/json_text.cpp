#include "walcat/format/json_text.hpp"

#include <openssl/evp.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <memory>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace walcat::format {
namespace {

bool needs_escape(char c) { return static_cast<unsigned char>(c) < 0x20 || c == '"' || c == '\\'; }

using Word = std::uint64_t;

/// Tests the eight bytes from `start` on at once. Subtracting n from a byte below n sets its top
/// bit, which was clear.
bool is_plain_word(std::string_view text, std::size_t start) {
  constexpr Word ones = 0x0101'0101'0101'0101;
  Word word = 0;
  std::memcpy(&word, &text[start], sizeof word);
  const auto below = [](Word bytes, Word n) { return (bytes - (n * ones)) & ~bytes; };
  const Word found = below(word, 0x20) | below(word ^ (Word{'"'} * ones), 1) |
                     below(word ^ (Word{'\\'} * ones), 1);
  return (found & (0x80 * ones)) == 0;
}

/// How many bytes at the start need no escape.
std::size_t plain_size(std::string_view text) {
  std::size_t size = 0;
  while (size + sizeof(Word) <= text.size() && is_plain_word(text, size)) size += sizeof(Word);
  // The last word overlaps the one before it.
  const bool has_rest = size > 0 && size < text.size() && text.size() - size < sizeof(Word);
  if (has_rest && is_plain_word(text, text.size() - sizeof(Word))) return text.size();
  while (size < text.size() && !needs_escape(text[size])) ++size;
  return size;
}

void append_escape(std::string& out, char c) {
  constexpr std::string_view characters = "\"\\\b\f\n\r\t";
  constexpr std::string_view letters = "\"\\bfnrt";
  if (const auto index = characters.find(c); index != std::string_view::npos) {
    out.append({'\\', letters[index]});
  } else {
    fmt::format_to(std::back_inserter(out), "\\u{:04x}", static_cast<unsigned char>(c));
  }
}

}  // namespace

void append_string(std::string& out, std::string_view text) {
  append_escaped(out += '"', text);
  out += '"';
}

void append_escaped(std::string& out, std::string_view text) {
  for (;;) {
    const std::size_t size = plain_size(text);
    out.append(text.substr(0, size));
    if (size == text.size()) break;
    append_escape(out, text[size]);
    text.remove_prefix(size + 1);
  }
}

std::string json_string(std::string_view text) {
  std::string quoted;
  append_string(quoted, text);
  return quoted;
}

void append_base64_string(std::string& out, std::string_view bytes) {
  out += '"';
  const std::size_t begin = out.size();
  out.resize(begin + ((bytes.size() + 2) / 3 * 4) + 1);  // OpenSSL adds a NUL.
  // NOLINTBEGIN(cppcoreguidelines-pro-type-reinterpret-cast): OpenSSL's bytes are unsigned
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(&out[begin]),
                  reinterpret_cast<const unsigned char*>(std::to_address(bytes.begin())),
                  static_cast<int>(bytes.size()));  // The server's values end at 1 GB.
  // NOLINTEND(cppcoreguidelines-pro-type-reinterpret-cast)
  out.back() = '"';
}

bool is_json(std::string_view text) {
  // The library takes only UTF-8 and numbers that fit a double, so it gets a simplified copy.
  std::string copy;
  bool in_string = false;
  bool escaped = false;
  int digits = 0;
  for (const char c : text) {
    if (c == '"' && !escaped) in_string = !in_string;
    escaped = c == '\\' && !escaped;
    digits = !in_string && c >= '0' && c <= '9' ? digits + 1 : 0;
    if (digits <= 2) copy += static_cast<unsigned char>(c) < 0x80 ? c : 'x';
  }
  return nlohmann::json::accept(copy);
}

}  // namespace walcat::format
