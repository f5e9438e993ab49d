#include "walcat/format/debezium/text.hpp"

#include <openssl/evp.h>

#include <array>
#include <cctype>

#include <fmt/format.h>

#include "walcat/base/encoding.hpp"
#include "walcat/base/error.hpp"

namespace walcat::format::debezium {

std::string legal_topic(std::string_view name) {
  constexpr std::size_t longest = 249;
  std::string topic;
  for (const char c : name) {
    const auto byte = static_cast<unsigned char>(c);
    if (is_continuation(c)) continue;
    const bool is_legal = byte < 0x80 && (std::isalnum(byte) != 0 || c == '.' || c == '-');
    topic += is_legal ? c : '_';
    if (byte >= 0xF0) topic += '_';  // Java counts a character of four bytes as two.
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
