#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Dates and times, read from the server's text in the styles ISO and postgres.
namespace walcat::value {

inline constexpr std::int64_t microseconds_a_day = 86'400'000'000;

/// An instant in UTC, as days since 1970 and microseconds within the day. A single 64-bit count of
/// microseconds since 1970 would not reach the last years that the server allows.
struct Timestamp {
  /// Also takes a date. Nothing for an infinity.
  static std::optional<Timestamp> parse(std::string_view text);
  /// From microseconds since 1970.
  static Timestamp of(std::int64_t microseconds);

  /// How many of a unit have passed since 1970, rounded down. Nothing if that overflows.
  std::optional<std::int64_t> count(std::int64_t nanoseconds_a_unit) const;

  std::int64_t days = 0;
  std::int64_t microseconds = 0;
};

/// Returns the microseconds since midnight. A time with a zone is converted to UTC.
std::optional<std::int64_t> parse_time(std::string_view text);

/// "2026-01-02", "-0043-03-15" or "+12345-01-01".
void append_iso_date(std::string& out, std::int64_t days);
/// "03:04:05.6", with at least `digits` digits after the point.
void append_iso_time(std::string& out, std::int64_t microseconds, std::size_t digits = 0);
/// The date and the time, with the separator between them.
void append_iso_timestamp(std::string& out, Timestamp at, char separator, std::size_t digits = 0);

struct Interval {
  /// Nothing for an infinity.
  static std::optional<Interval> parse(std::string_view text);

  /// "P1Y2M-3DT4H5M6.789S".
  std::string iso_text() const;

  std::int64_t years = 0;
  std::int64_t months = 0;
  std::int64_t days = 0;
  std::int64_t hours = 0;
  std::int64_t minutes = 0;
  /// Within the minute.
  std::int64_t microseconds = 0;
};

}  // namespace walcat::value
