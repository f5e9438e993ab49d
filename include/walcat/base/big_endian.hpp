#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

namespace walcat {

/// Reads the number at the start of `bytes`. The caller has checked that there are enough bytes.
template <std::unsigned_integral Number>
Number big_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (std::size_t at = 0; at < sizeof(Number); ++at)
    value = (value << 8U) | static_cast<unsigned char>(bytes[at]);
  return static_cast<Number>(value);
}

template <std::unsigned_integral Number>
void append_big_endian(std::string& bytes, Number value) {
  for (std::size_t left = sizeof(Number); left-- > 0;)
    bytes += static_cast<char>(std::uint64_t{value} >> (8 * left));
}

}  // namespace walcat
