#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "walcat/base/clock.hpp"

// Values as postgresql.conf spells them, but in any letter case: "1GB", "1.5 h".
namespace walcat {

/// B, kB, MB, GB or TB, in steps of 1024; bytes without a unit. At most 1024 TB.
std::optional<std::uint64_t> parse_size(std::string_view text);

/// us, ms, s, min, h or d; seconds without a unit. At most 3650 days.
std::optional<Duration> parse_duration(std::string_view text);

/// "512 B", "1.5 GB".
std::string readable_size(std::uint64_t bytes);
/// "512", "1.5M".
std::string readable_count(std::uint64_t count);
/// The two largest units: "8d 3h", "42s".
std::string readable_duration(Duration duration);

/// on, off, 1, 0, or any beginning of true, false, yes or no.
std::optional<bool> parse_boolean(std::string_view text);

}  // namespace walcat
