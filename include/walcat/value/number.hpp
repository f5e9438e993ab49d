#pragma once

#include <concepts>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace walcat::value {

/// An exact number: its digits, times ten to the power of minus `scale`.
struct Decimal {
  /// Nothing for NaN, an infinity or any other text.
  static std::optional<Decimal> parse(std::string_view text);
  /// Reads money as any locale prints it. `scale` says how many of the digits are the fraction.
  static Decimal parse_money(std::string_view text, std::size_t scale);

  /// Raises the scale to `wanted` by appending zeros. Returns false if the scale is already higher.
  bool rescale(std::size_t wanted);
  void strip_zeros();
  /// Removes the last `places` digits. Returns false, and changes nothing, unless all are zeros.
  bool shift_right(std::size_t places);

  /// Without an exponent.
  std::string text() const;
  /// The digits as an integer, in two's complement, big-endian, and as short as can be.
  std::string unscaled_bytes() const;

  bool negative = false;
  std::string digits;
  std::size_t scale = 0;
};

/// Nothing if the text is no number. A numeric out of range becomes zero or an infinity.
template <std::floating_point Float>
std::optional<Float> parse_float(std::string_view text);

/// Whether the text of a number is neither NaN nor an infinity.
constexpr bool is_finite(std::string_view number) {
  return !number.empty() && number.back() >= '0' && number.back() <= '9';
}

}  // namespace walcat::value
