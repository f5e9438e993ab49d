#include "walcat/value/bytes.hpp"

#include <cstdint>

#include "walcat/base/text.hpp"

namespace walcat::value {

std::optional<std::string> from_hex(std::string_view digits) {
  if (digits.size() % 2 != 0) return std::nullopt;
  std::string bytes;
  bytes.reserve(digits.size() / 2);
  for (; !digits.empty(); digits.remove_prefix(2)) {
    const auto byte = parse_number<std::uint8_t>(digits.substr(0, 2), 16);
    if (!byte) return std::nullopt;
    bytes += static_cast<char>(*byte);
  }
  return bytes;
}

std::optional<std::string> parse_bytea(std::string_view text) {
  return text.starts_with("\\x") ? from_hex(text.substr(2)) : std::nullopt;
}

std::string parse_bits(std::string_view bits) {
  bits.remove_prefix(std::min(bits.find('1'), bits.size()));
  std::string bytes;
  while (!bits.empty()) {
    const std::string_view lowest =
        bits.substr(bits.size() - std::min<std::size_t>(bits.size(), 8));
    bytes += static_cast<char>(parse_number<std::uint8_t>(lowest, 2).value_or(0));
    bits.remove_suffix(lowest.size());
  }
  return bytes;
}

}  // namespace walcat::value
