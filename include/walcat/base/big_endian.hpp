#pragma once

#include <concepts>
#include <cstdint>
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

}  // namespace walcat
