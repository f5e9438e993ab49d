#include "walcat/format/debezium/text.hpp"

#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <iterator>
#include <span>

#include <fmt/format.h>

#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"

namespace walcat::format::debezium {
namespace {

/// A character from U+10000 on begins with such a byte.
constexpr unsigned char first_of_four_bytes = 0xF0;

constexpr auto escaped_bytes = [] {
  std::array<bool, 256> escaped{};
  for (std::size_t byte = 0; byte < escaped.size(); ++byte)
    escaped.at(byte) = byte < ' ' || byte == '"' || byte == '\\' || byte >= first_of_four_bytes;
  return escaped;
}();

/// Returns how many bytes of the text it has taken.
std::size_t append_first_escaped(std::string& out, std::string_view text) {
  constexpr std::string_view characters = "\"\\\b\f\n\r\t";
  constexpr std::string_view letters = "\"\\bfnrt";
  std::uint32_t code = static_cast<unsigned char>(text.front());
  if (const auto index = characters.find(text.front()); index != std::string_view::npos) {
    out.append({'\\', letters[index]});
    return 1;
  }
  if (code < first_of_four_bytes) {
    fmt::format_to(std::back_inserter(out), "\\u{:04X}", code);
    return 1;
  }
  const std::string_view rest = text.substr(1, 3);
  code &= 0x07U;
  for (const char byte : rest) code = (code << 6U) | (static_cast<unsigned char>(byte) & 0x3FU);
  code -= 0x10000;
  fmt::format_to(std::back_inserter(out), "\\u{:04X}\\u{:04X}", 0xD800U | (code >> 10U),
                 0xDC00U | (code & 0x3FFU));
  return 1 + rest.size();
}

}  // namespace

void append_quoted(std::string& out, std::string_view text) {
  const auto is_escaped = [](unsigned char byte) { return escaped_bytes.at(byte); };
  out += '"';
  while (!text.empty()) {
    const std::string_view plain{text.begin(), std::ranges::find_if(text, is_escaped)};
    out += plain;
    text.remove_prefix(plain.size());
    if (!text.empty()) text.remove_prefix(append_first_escaped(out, text));
  }
  out += '"';
}

std::string quoted_text(std::string_view text) {
  std::string quoted;
  append_quoted(quoted, text);
  return quoted;
}

void append_quoted_in_hstore(std::string& out, std::string_view text) {
  out += '"';
  for (const char& c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < 0x80 && escaped_bytes.at(byte)) {
      append_first_escaped(out, {&c, 1});
    } else {
      out += c;
    }
  }
  out += '"';
}

void append_quoted_in_header(std::string& out, std::string_view text) {
  out += '"';
  for (const char c : text) {
    if (c == '"' || c == '\\') out += '\\';
    out += c;
  }
  out += '"';
}

std::string legal_topic(std::string_view name) {
  constexpr std::size_t longest = 249;
  std::string topic;
  for (const char c : name) {
    const auto byte = static_cast<unsigned char>(c);
    if ((byte & 0xC0U) == 0x80U) continue;  // It continues a character.
    const bool is_legal = byte < 0x80 && (std::isalnum(byte) != 0 || c == '.' || c == '-');
    topic += is_legal ? c : '_';
    if (byte >= first_of_four_bytes) topic += '_';  // Java counts it as two.
  }
  return topic.substr(0, longest);
}

std::string uuid_named(std::string_view bytes) {
  std::array<unsigned char, 16> hash{};
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size follows
  if (EVP_Digest(bytes.data(), bytes.size(), hash.data(), nullptr, EVP_md5(), nullptr) != 1)
    throw Error{ErrorKind::refused, "the placeholder for uuid[] needs MD5, which OpenSSL refuses"};
  hash[6] = static_cast<unsigned char>((hash[6] & 0x0FU) | 0x30U);  // The version.
  hash[8] = static_cast<unsigned char>((hash[8] & 0x3FU) | 0x80U);  // The variant.
  std::string text = fmt::format("{:02x}", fmt::join(hash, ""));
  for (const std::size_t at : {8U, 13U, 18U, 23U}) text.insert(at, 1, '-');
  return text;
}

}  // namespace walcat::format::debezium
