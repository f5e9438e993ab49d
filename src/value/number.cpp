#include "walcat/value/number.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <iterator>

namespace walcat::value {
namespace {

constexpr bool is_decimal_digit(char c) { return c >= '0' && c <= '9'; }

/// Converts decimal digits to an unsigned binary number, in little-endian order.
std::string magnitude_bytes(std::string_view digits) {
  constexpr std::size_t digits_a_step = 16;
  std::string bytes;
  for (std::size_t at = 0; at < digits.size(); at += digits_a_step) {
    std::uint64_t factor = 1;
    std::uint64_t carry = 0;
    for (const char digit : digits.substr(at, digits_a_step)) {
      factor *= 10;
      carry = (carry * 10) + static_cast<std::uint64_t>(digit - '0');
    }
    for (char& byte : bytes) {
      carry += static_cast<unsigned char>(byte) * factor;
      byte = static_cast<char>(carry);
      carry >>= 8U;
    }
    for (; carry != 0; carry >>= 8U) bytes += static_cast<char>(carry);
  }
  return bytes;
}

}  // namespace

std::optional<Decimal> Decimal::parse(std::string_view text) {
  Decimal number{.negative = text.starts_with('-')};
  text.remove_prefix(number.negative ? 1 : 0);
  number.digits = text;
  if (const auto point = text.find('.'); point != std::string_view::npos) {
    number.digits.erase(point, 1);
    number.scale = number.digits.size() - point;
  }
  if (number.digits.empty() || !std::ranges::all_of(number.digits, is_decimal_digit))
    return std::nullopt;
  return number;
}

Decimal Decimal::parse_money(std::string_view text, std::size_t scale) {
  Decimal number{.negative = text.find_first_of("-(") != std::string_view::npos, .scale = scale};
  std::ranges::copy_if(text, std::back_inserter(number.digits), is_decimal_digit);
  return number;
}

bool Decimal::rescale(std::size_t wanted) {
  if (wanted < scale) return false;
  digits.append(wanted - scale, '0');
  scale = wanted;
  return true;
}

void Decimal::strip_zeros() {
  for (; scale > 0 && digits.ends_with('0'); --scale) digits.pop_back();
}

bool Decimal::shift_right(std::size_t places) {
  const std::size_t kept = digits.size() - std::min(places, digits.size());
  if (digits.find_first_not_of('0', kept) != std::string::npos) return false;
  digits.resize(kept);
  return true;
}

std::string Decimal::text() const {
  std::string text = digits;
  if (scale > 0 && scale <= text.size()) text.insert(text.size() - scale, 1, '.');
  return negative ? '-' + text : text;
}

std::string Decimal::unscaled_bytes() const {
  std::string bytes = magnitude_bytes(digits) + '\0';
  if (negative) {
    bool carry = true;
    for (char& byte : bytes) {
      byte = static_cast<char>(~static_cast<unsigned char>(byte) + (carry ? 1 : 0));
      carry = carry && byte == '\0';
    }
  }
  const auto sign_of = [](char byte) {
    return static_cast<unsigned char>(byte) < 0x80 ? '\0' : '\xFF';
  };
  while (bytes.size() > 1 && bytes.back() == sign_of(bytes[bytes.size() - 2])) bytes.pop_back();
  std::ranges::reverse(bytes);
  return bytes;
}

template <std::floating_point Float>
std::optional<Float> parse_float(std::string_view text) {
  Float number{};
  const char* const last = std::to_address(text.end());
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), last, number);
  if (end != last || error == std::errc::invalid_argument) return std::nullopt;
  if (error == std::errc{}) return number;
  return static_cast<Float>(std::strtod(std::string{text}.c_str(), nullptr));
}

template std::optional<float> parse_float(std::string_view);
template std::optional<double> parse_float(std::string_view);

}  // namespace walcat::value
