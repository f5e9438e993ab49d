#include "walcat/base/units.hpp"

#include <array>
#include <cmath>
#include <span>

#include <fmt/core.h>

#include "walcat/base/text.hpp"

namespace walcat {
namespace {

struct Unit {
  std::string_view name;
  double factor;
};

constexpr auto size_units = std::to_array<Unit>(
    {{"", 1}, {"b", 1}, {"kb", 0x1p10}, {"mb", 0x1p20}, {"gb", 0x1p30}, {"tb", 0x1p40}});
constexpr double largest_size = 0x1p50;

constexpr double microseconds_a_day = 86400e6;
constexpr auto time_units = std::to_array<Unit>({{"", 1e6},
                                                 {"us", 1},
                                                 {"ms", 1e3},
                                                 {"s", 1e6},
                                                 {"min", 60e6},
                                                 {"h", 3600e6},
                                                 {"d", microseconds_a_day}});
constexpr double longest_duration = 3650 * microseconds_a_day;

std::optional<std::uint64_t> parse_amount(std::string_view text, std::span<const Unit> units,
                                          double limit) {
  text = trim(text);
  const char* last = std::to_address(text.end());
  double number = 0;
  const auto [end, error] =
      std::from_chars(std::to_address(text.begin()), last, number, std::chars_format::fixed);
  if (error != std::errc{}) return std::nullopt;

  const auto unit = std::ranges::find(units, lower_case(trim({end, last})), &Unit::name);
  if (unit == units.end()) return std::nullopt;
  const double amount = number * unit->factor;
  if (std::isnan(amount) || amount < 0 || amount > limit) return std::nullopt;
  // Zero switches features off, so a small amount must not round to it.
  return static_cast<std::uint64_t>(amount > 0 ? std::max(1.0, std::round(amount)) : 0);
}

/// Scales the number down by powers of `step`, and appends the separator and the prefix: "1.5 G".
std::string with_prefix(std::uint64_t number, double step, std::string_view separator) {
  auto amount = static_cast<double>(number);
  if (amount < step) return fmt::format("{}{}", number, separator);
  constexpr std::string_view prefixes = "kMGTPE";
  std::size_t prefix = 0;
  for (amount /= step; amount >= step - 0.5; ++prefix) amount /= step;
  return fmt::format("{:.{}f}{}{}", amount, amount < 9.95 ? 1 : 0, separator, prefixes[prefix]);
}

}  // namespace

std::optional<std::uint64_t> parse_size(std::string_view text) {
  return parse_amount(text, size_units, largest_size);
}

std::optional<Duration> parse_duration(std::string_view text) {
  const auto microseconds = parse_amount(text, time_units, longest_duration);
  if (!microseconds) return std::nullopt;
  return std::chrono::microseconds(*microseconds);
}

std::string readable_size(std::uint64_t bytes) { return with_prefix(bytes, 1024, " ") + 'B'; }

std::string readable_count(std::uint64_t count) { return with_prefix(count, 1000, ""); }

std::string readable_duration(Duration duration) {
  using namespace std::chrono_literals;
  if (duration >= 24h) return fmt::format("{}d {}h", duration / 24h, duration % 24h / 1h);
  if (duration >= 1h) return fmt::format("{}h {}min", duration / 1h, duration % 1h / 1min);
  if (duration >= 1min) return fmt::format("{}min {}s", duration / 1min, duration % 1min / 1s);
  return fmt::format("{}s", duration / 1s);
}

std::optional<bool> parse_boolean(std::string_view text) {
  const std::string word = lower_case(trim(text));
  const auto begins = [&](std::string_view full) {
    return !word.empty() && full.starts_with(word);
  };
  if (begins("true") || begins("yes") || word == "on" || word == "1") return true;
  if (begins("false") || begins("no") || word == "of" || word == "off" || word == "0") return false;
  return std::nullopt;
}

}  // namespace walcat
