#include "walcat/value/time.hpp"

#include <algorithm>
#include <cassert>
#include <chrono>
#include <cstdlib>
#include <iterator>

#include <fmt/format.h>

#include "walcat/base/text.hpp"

namespace walcat::value {
namespace {

constexpr std::int64_t microseconds_a_second = 1'000'000;
constexpr std::int64_t microseconds_a_minute = 60 * microseconds_a_second;
constexpr std::int64_t microseconds_an_hour = 60 * microseconds_a_minute;
constexpr std::size_t fraction_digits = 6;
// std::chrono's range of years is smaller than the server's, so dates are reduced to one era of 400
// years, after which the calendar repeats.
constexpr std::int64_t years_an_era = 400;
constexpr std::int64_t days_an_era = 146'097;

constexpr Timestamp normalized(std::int64_t days, std::int64_t microseconds) {
  const std::int64_t rest = microseconds % microseconds_a_day;
  const std::int64_t borrowed = rest < 0 ? 1 : 0;
  return {days + (microseconds / microseconds_a_day) - borrowed,
          rest + (borrowed * microseconds_a_day)};
}

struct ClockTime {
  std::int64_t hours = 0;
  std::int64_t minutes = 0;
  std::int64_t microseconds = 0;
};

/// Reads a text from left to right, and remembers whether an expected part was missing.
class TimeScanner {
 public:
  explicit TimeScanner(std::string_view text) : rest_(text) {}

  bool has_more() const { return !has_failed_ && !rest_.empty(); }
  bool has_succeeded() const { return !has_failed_ && rest_.empty(); }

  bool take(std::string_view word) { return consume(rest_, word); }

  void expect(std::string_view word) { has_failed_ = has_failed_ || !take(word); }

  /// Returns -1 for a minus sign, and otherwise 1.
  std::int64_t sign() {
    take("+");
    return take("-") ? -1 : 1;
  }

  std::int64_t number(std::size_t most_digits) {
    std::int64_t value = 0;
    std::size_t size = 0;
    for (; size < std::min(most_digits, rest_.size()) && is_digit(rest_[size]); ++size)
      value = (value * 10) + (rest_[size] - '0');
    rest_.remove_prefix(size);
    has_failed_ = has_failed_ || size == 0;
    return value;
  }

  /// Reads what follows the hours: ":04:05.6", or the beginning of that.
  ClockTime clock_time(std::int64_t hours) {
    ClockTime time{.hours = hours};
    if (take(":")) time.minutes = number(2);
    if (take(":")) time.microseconds = number(2) * microseconds_a_second;
    if (!take(".")) return time;
    const std::size_t before = rest_.size();
    std::int64_t fraction = number(fraction_digits);
    for (std::size_t size = before - rest_.size(); size < fraction_digits; ++size) fraction *= 10;
    time.microseconds += fraction;
    return time;
  }

  std::int64_t time_of_day() {
    const ClockTime time = clock_time(number(2));
    return (time.hours * microseconds_an_hour) + (time.minutes * microseconds_a_minute) +
           time.microseconds;
  }

  std::optional<std::int64_t> zone() {
    if (take("+")) return time_of_day();
    return take("-") ? std::optional{-time_of_day()} : std::nullopt;
  }

 private:
  static bool is_digit(char c) { return c >= '0' && c <= '9'; }

  std::string_view rest_;
  bool has_failed_ = false;
};

void append_padded(std::string& out, std::int64_t number, std::size_t width) {
  assert(number >= 0);
  out.append(width, '0');
  for (auto digit = out.rbegin(); number != 0; ++digit, number /= 10)
    *digit = static_cast<char>('0' + (number % 10));
}

void append_fraction(std::string& out, std::int64_t microseconds, std::size_t least_digits) {
  append_padded(out += '.', microseconds, fraction_digits);
  out.resize(std::max(out.size() - fraction_digits + std::min(least_digits, fraction_digits),
                      out.find_last_not_of('0') + 1));
  if (out.back() == '.') out.pop_back();
}

}  // namespace

std::optional<Timestamp> Timestamp::parse(std::string_view text) {
  const bool is_bc = text.ends_with(" BC");
  TimeScanner scanner{text.substr(0, text.size() - (is_bc ? 3 : 0))};
  const std::int64_t year = is_bc ? 1 - scanner.number(7) : scanner.number(7);
  scanner.expect("-");
  const std::chrono::month month{static_cast<unsigned>(scanner.number(2))};
  scanner.expect("-");
  const std::chrono::day day{static_cast<unsigned>(scanner.number(2))};
  const std::int64_t local = scanner.take(" ") ? scanner.time_of_day() : 0;
  const std::int64_t zone = scanner.zone().value_or(0);
  const auto date = std::chrono::year{static_cast<int>(year % years_an_era)} / month / day;
  if (!scanner.has_succeeded() || !date.ok()) return std::nullopt;
  const std::int64_t in_era = std::chrono::sys_days{date}.time_since_epoch().count();
  return normalized(in_era + (year / years_an_era * days_an_era), local - zone);
}

Timestamp Timestamp::of(std::int64_t microseconds) { return normalized(0, microseconds); }

std::optional<std::int64_t> Timestamp::count(std::int64_t nanoseconds_a_unit) const {
  assert(microseconds >= 0 && microseconds < microseconds_a_day);
  const std::int64_t units_a_day = microseconds_a_day * 1000 / nanoseconds_a_unit;
  // Give both parts the same sign, so that the product overflows only if the sum would too.
  const std::int64_t borrowed = days < 0 ? 1 : 0;
  const std::int64_t rest = (microseconds * 1000 / nanoseconds_a_unit) - (borrowed * units_a_day);
  std::int64_t units = 0;
  if (__builtin_mul_overflow(days + borrowed, units_a_day, &units) ||
      __builtin_add_overflow(units, rest, &units))
    return std::nullopt;
  return units;
}

std::optional<std::int64_t> parse_time(std::string_view text) {
  TimeScanner scanner{text};
  const std::int64_t local = scanner.time_of_day();
  const std::optional<std::int64_t> zone = scanner.zone();
  if (!scanner.has_succeeded()) return std::nullopt;
  return zone ? normalized(0, local - *zone).microseconds : local;
}

void append_iso_date(std::string& out, std::int64_t days) {
  using namespace std::chrono;
  const year_month_day date{sys_days{std::chrono::days{days % days_an_era}}};
  const std::int64_t year = int{date.year()} + (days / days_an_era * years_an_era);
  if (year >= 0 && year <= 9999) {
    append_padded(out, year, 4);
  } else {
    fmt::format_to(std::back_inserter(out), "{:+05}", year);
  }
  append_padded(out += '-', unsigned{date.month()}, 2);
  append_padded(out += '-', unsigned{date.day()}, 2);
}

void append_iso_time(std::string& out, std::int64_t microseconds, std::size_t digits) {
  append_padded(out, microseconds / microseconds_an_hour % 24, 2);
  append_padded(out += ':', microseconds / microseconds_a_minute % 60, 2);
  append_padded(out += ':', microseconds / microseconds_a_second % 60, 2);
  append_fraction(out, microseconds % microseconds_a_second, digits);
}

void append_iso_timestamp(std::string& out, Timestamp at, char separator, std::size_t digits) {
  append_iso_date(out, at.days);
  append_iso_time(out += separator, at.microseconds, digits);
}

// The text is like "1 year 2 mons -3 days +04:05:06.789".
std::optional<Interval> Interval::parse(std::string_view text) {
  Interval interval;
  TimeScanner scanner{text};
  do {
    const std::int64_t sign = scanner.sign();
    const std::int64_t number = scanner.number(10);
    if (scanner.take(" year")) {
      interval.years = sign * number;
    } else if (scanner.take(" mon")) {
      interval.months = sign * number;
    } else if (scanner.take(" day")) {
      interval.days = sign * number;
    } else {
      const ClockTime time = scanner.clock_time(number);
      interval.hours = sign * time.hours;
      interval.minutes = sign * time.minutes;
      interval.microseconds = sign * time.microseconds;
      break;
    }
    scanner.take("s");
    scanner.take(" ");
  } while (scanner.has_more());
  return scanner.has_succeeded() ? std::optional{interval} : std::nullopt;
}

std::string Interval::iso_text() const {
  std::string text =
      fmt::format("P{}Y{}M{}DT{}H{}M{}{}", years, months, days, hours, minutes,
                  microseconds < 0 ? "-" : "", std::abs(microseconds) / microseconds_a_second);
  append_fraction(text, std::abs(microseconds) % microseconds_a_second, 0);
  return text + 'S';
}

}  // namespace walcat::value
