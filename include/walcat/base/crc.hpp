#pragma once

#include <cstdint>
#include <string_view>

namespace walcat {

/// Returns the CRC-32 `crc`, extended by `bytes`. Pass 0 to begin a new checksum.
std::uint32_t extend_crc(std::uint32_t crc, std::string_view bytes);

}  // namespace walcat
