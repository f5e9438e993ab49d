#include "walcat/base/encoding.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <concepts>
#include <cstdint>
#include <map>

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"

namespace walcat {
namespace {

constexpr std::string_view replacement = "\xEF\xBF\xBD";

/// Empty for what is read as UTF-8.
std::string iconv_name(std::string_view name) {
  const std::map<std::string_view, std::string> irregular{{"UTF8", ""},
                                                          {"SQL_ASCII", ""},
                                                          {"MULE_INTERNAL", ""},
                                                          {"EUC_JP", "EUC-JP-MS"},
                                                          {"EUC_JIS_2004", "EUC-JISX0213"}};
  if (const auto found = irregular.find(name); found != irregular.end()) return found->second;
  if (name.starts_with("WIN")) return fmt::format("CP{}", name.substr(3));
  std::string result{name};
  std::ranges::replace(result, '_', '-');
  return result;
}

/// The size of the character that `text` begins with, or 0. iconv() would not do: it lets values
/// beyond U+10FFFF through.
std::size_t utf8_size(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto size = static_cast<std::size_t>(std::countl_one(lead));
  if (size == 0) return 1;
  if (size == 1 || size > 4 || size > text.size()) return 0;
  std::uint32_t value = lead & (0x7FU >> size);
  for (const char c : text.substr(1, size - 1)) {
    const auto byte = static_cast<unsigned char>(c);
    if ((byte & 0xC0U) != 0x80U) return 0;
    value = (value << 6U) | (byte & 0x3FU);
  }
  constexpr auto least = std::to_array<std::uint32_t>({0, 0, 0x80, 0x800, 0x10000});
  const bool surrogate = value >= 0xD800 && value <= 0xDFFF;
  return value >= least.at(size) && value <= 0x10FFFF && !surrogate ? size : 0;
}

/// Converts, or without a converter copies UTF-8, and returns how much of `text` was valid.
std::size_t append_valid(iconv_t converter, std::string_view text, std::string& out) {
  if (converter == nullptr) {
    std::size_t valid = 0;
    for (std::size_t size = 1; size != 0 && valid < text.size(); valid += size) {
      size = utf8_size(text.substr(valid));
    }
    out.append(text, 0, valid);
    return valid;
  }
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): iconv() does not write to its input
  char* input = const_cast<char*>(text.data());
  std::size_t left = text.size();
  std::array<char, 1024> buffer{};
  for (bool more = true; more;) {
    char* output = buffer.data();
    std::size_t room = buffer.size() - 16;
    more = ::iconv(converter, &input, &left, &output, &room) == SIZE_MAX && errno == E2BIG;
    room += 16;
    // Some converters keep a letter back, in case an accent follows.
    if (!more) ::iconv(converter, nullptr, nullptr, &output, &room);
    out.append(buffer.data(), output);
  }
  return text.size() - left;
}

/// `skipped` returns how many bytes at the start of a text are replaced by one substitute.
void append_all(iconv_t converter, std::string_view text, std::string_view substitute,
                const std::invocable<std::string_view> auto& skipped, std::string& out) {
  for (;;) {
    text.remove_prefix(append_valid(converter, text, out));
    if (text.empty()) return;
    out += substitute;
    text.remove_prefix(skipped(text));
  }
}

iconv_t open_converter(const std::string& from, const std::string& to) {
  iconv_t converter = ::iconv_open(to.c_str(), from.c_str());
  if (std::bit_cast<std::intptr_t>(converter) == -1) {
    throw os_error(ErrorKind::refused, errno, fmt::format("could not convert {} to {}", from, to));
  }
  return converter;
}

}  // namespace

bool is_ascii(std::string_view text) {
  unsigned char all = 0;
  for (const char c : text) all |= static_cast<unsigned char>(c);  // No branch, so it vectorises.
  return all < 0x80;
}

Encoding::Encoding(std::string_view name) : byte_by_byte_(name == "WIN1255" || name == "WIN1258") {
  if (name.starts_with("EUC_")) euc_shift_2_size_ = name == "EUC_TW" ? 4 : 2;
  const std::string system_name = iconv_name(name);
  if (system_name.empty()) return;
  decoder_.reset(open_converter(system_name, "UTF-8"));
  encoder_.reset(open_converter("UTF-8", system_name));
}

std::string_view Encoding::to_utf8(std::string_view text, std::string& buffer) const {
  if (is_ascii(text)) return text;
  buffer.clear();
  const std::size_t step = byte_by_byte_ ? 1 : text.size();
  for (std::size_t at = 0; at < text.size(); at += step) {
    append_all(
        decoder_.get(), text.substr(at, step), replacement,
        [this](std::string_view rest) { return unconvertible_size(rest); }, buffer);
  }
  return buffer;
}

std::string Encoding::to_utf8(std::string_view text) const {
  std::string buffer;
  return std::string{to_utf8(text, buffer)};
}

std::string Encoding::from_utf8(std::string_view text) const {
  if (!encoder_) return std::string{text};
  std::string converted;
  append_all(encoder_.get(), text, "?", [](std::string_view /*rest*/) { return 1U; }, converted);
  return converted;
}

std::size_t Encoding::unconvertible_size(std::string_view text) const {
  if (euc_shift_2_size_ == 0) return 1;
  // Skip the whole character. Otherwise its last byte would pair with the next character's first.
  std::size_t size = text.front() == '\x8F' ? 3 : 2;
  if (text.front() == '\x8E') size = euc_shift_2_size_;
  const auto is_trailing = [](char c) { return static_cast<unsigned char>(c) >= 0xA1; };
  return size <= text.size() && std::ranges::all_of(text.substr(1, size - 1), is_trailing) ? size
                                                                                           : 1;
}

std::size_t Encoding::boundary_from(std::string_view text, std::size_t at) const {
  const auto may_continue = [&](unsigned char byte) {
    return decoder_ ? euc_shift_2_size_ != 0 && byte >= 0xA1 : (byte & 0xC0U) == 0x80U;
  };
  while (at < text.size() && may_continue(static_cast<unsigned char>(text[at]))) ++at;
  return std::min(at, text.size());
}

bool Encoding::is_text(std::string_view bytes) const {
  std::string converted;
  return bytes.find('\0') == std::string_view::npos &&
         (is_ascii(bytes) || append_valid(decoder_.get(), bytes, converted) == bytes.size());
}

}  // namespace walcat
