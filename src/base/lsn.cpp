#include "walcat/base/lsn.hpp"

#include <fmt/core.h>

#include "walcat/base/server_version.hpp"
#include "walcat/base/text.hpp"

namespace walcat {

std::optional<Lsn> Lsn::parse(std::string_view text) {
  text = trim(text);
  const auto slash = text.find('/');
  if (slash == std::string_view::npos) return std::nullopt;
  const auto high = parse_number<std::uint32_t>(text.substr(0, slash), 16);
  const auto low = parse_number<std::uint32_t>(text.substr(slash + 1), 16);
  if (!high || !low) return std::nullopt;
  return Lsn{(std::uint64_t{*high} << 32U) | *low};
}

std::string Lsn::text() const {
  return fmt::format("{:X}/{:X}", value_ >> 32U, static_cast<std::uint32_t>(value_));
}

std::string Lsn::padded() const {
  return fmt::format("{:08X}/{:08X}", value_ >> 32U, static_cast<std::uint32_t>(value_));
}

std::string Lsn::text_for(int server_version) const {
  if (server_version < since::padded_lsns) return text();
  return fmt::format("{:X}/{:08X}", value_ >> 32U, static_cast<std::uint32_t>(value_));
}

}  // namespace walcat
