#pragma once

#include <cstdint>
#include <string_view>

namespace walcat {

/// Continues a CRC-32 that starts at 0.
std::uint32_t extend_crc(std::uint32_t crc, std::string_view bytes);

}  // namespace walcat
