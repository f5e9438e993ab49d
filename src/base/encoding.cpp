#include "walcat/base/encoding.hpp"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"

namespace walcat {
namespace {

constexpr std::string_view replacement = "\xEF\xBF\xBD";

/// iconv's name for a server encoding. Empty for the encodings that are read as UTF-8.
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

/// The size of the UTF-8 character that `text` begins with, or 0 if that is invalid. iconv() cannot
/// do this check, because it lets values beyond U+10FFFF through.
std::size_t utf8_size(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto size = static_cast<std::size_t>(std::countl_one(lead));
  if (size == 0) return 1;
  if (size == 1 || size > 4 || size > text.size()) return 0;
  std::uint32_t value = lead & (0x7FU >> size);
  for (const char c : text.substr(1, size - 1)) {
    if (!is_continuation(c)) return 0;
    value = (value << 6U) | (static_cast<unsigned char>(c) & 0x3FU);
  }
  constexpr auto least = std::to_array<std::uint32_t>({0, 0, 0x80, 0x800, 0x10000});
  const bool surrogate = value >= 0xD800 && value <= 0xDFFF;
  return value >= least.at(size) && value <= 0x10FFFF && !surrogate ? size : 0;
}

std::size_t valid_utf8_size(std::string_view text) {
  std::size_t valid = 0;
  for (std::size_t size = 1; size != 0 && valid < text.size(); valid += size)
    size = utf8_size(text.substr(valid));
  return valid;
}

/// Converts `text` up to its first invalid byte, and returns how many bytes were valid. With a null
/// `converter`, it copies UTF-8.
std::size_t append_valid(iconv_t converter, std::string_view text, std::string& out) {
  if (converter == nullptr) {
    const std::size_t valid = valid_utf8_size(text);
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

/// Converts all of `text`. At each invalid byte it appends `substitute`, and asks `skipped` how
/// many bytes to pass over. Returns whether it has replaced anything.
bool append_all(iconv_t converter, std::string_view text, std::string_view substitute,
                const std::invocable<std::string_view> auto& skipped, std::string& out) {
  for (bool has_replaced = false;; has_replaced = true) {
    text.remove_prefix(append_valid(converter, text, out));
    if (text.empty()) return has_replaced;
    out += substitute;
    text.remove_prefix(skipped(text));
  }
}

/// A converter has a state, so each thread has its own.
iconv_t converter_for(const std::string& name, bool to_utf8) {
  thread_local std::map<std::pair<std::string, bool>, std::shared_ptr<void>> converters;
  if (name.empty()) return nullptr;
  std::shared_ptr<void>& converter = converters[{name, to_utf8}];
  if (converter) return converter.get();
  iconv_t opened =
      to_utf8 ? ::iconv_open("UTF-8", name.c_str()) : ::iconv_open(name.c_str(), "UTF-8");
  if (std::bit_cast<std::intptr_t>(opened) == -1)
    throw os_error(ErrorKind::refused, errno, fmt::format("could not convert {} to UTF-8", name));
  converter.reset(opened, ::iconv_close);
  return opened;
}

}  // namespace

// Tests eight bytes at a time. Most texts are short, so the remainder is not tested byte by byte,
// but as one last word that overlaps the word before it.
bool is_ascii(std::string_view text) {
  std::uint64_t all = 0;
  if (text.size() < sizeof all) {
    for (const char c : text) all |= static_cast<unsigned char>(c);
  } else {
    std::memcpy(&all, &text[text.size() - sizeof all], sizeof all);
    for (std::size_t at = 0; at + sizeof all < text.size(); at += sizeof all) {
      std::uint64_t word = 0;
      std::memcpy(&word, &text[at], sizeof word);
      all |= word;
    }
  }
  return (all & 0x8080'8080'8080'8080) == 0;
}

// A U+FFFD that is no replacement can only come from UTF-8, and valid UTF-8 is left unchanged.
bool is_lossy(std::string_view text, std::string_view bytes) {
  return text != bytes && contains(text, replacement);
}

Encoding::Encoding(std::string_view name)
    : iconv_name_(iconv_name(name)), byte_by_byte_(name == "WIN1255" || name == "WIN1258") {
  if (name.starts_with("EUC_")) euc_shift_2_size_ = name == "EUC_TW" ? 4 : 2;
  converter_for(iconv_name_, /*to_utf8=*/true);  // To fail before anything is written.
}

Encoding::Converted Encoding::to_utf8(std::string_view bytes, std::string& buffer) const {
  if (is_ascii(bytes) || (iconv_name_.empty() && valid_utf8_size(bytes) == bytes.size()))
    return {bytes};
  // No byte becomes more than three. Growing the buffer would copy a huge value again.
  const auto is_high = [](unsigned char byte) { return byte >= 0x80; };
  buffer.clear();
  buffer.reserve(bytes.size() +
                 (2 * static_cast<std::size_t>(std::ranges::count_if(bytes, is_high))));
  iconv_t converter = converter_for(iconv_name_, /*to_utf8=*/true);
  const auto skipped = [this](std::string_view rest) { return unconvertible_size(rest); };
  const std::size_t step = byte_by_byte_ ? 1 : bytes.size();
  bool has_replaced = false;
  for (std::size_t at = 0; at < bytes.size(); at += step)
    has_replaced =
        append_all(converter, bytes.substr(at, step), replacement, skipped, buffer) || has_replaced;
  return {buffer, has_replaced};
}

std::string Encoding::to_utf8(std::string_view bytes) const {
  std::string buffer;
  return std::string{to_utf8(bytes, buffer).text};
}

std::string Encoding::from_utf8(std::string_view text) const {
  if (iconv_name_.empty()) return std::string{text};
  std::string converted;
  append_all(
      converter_for(iconv_name_, /*to_utf8=*/false), text, "?",
      [](std::string_view /*rest*/) { return 1U; }, converted);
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

}  // namespace walcat
