#include "walcat/change/warnings.hpp"

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"

namespace walcat::change {

void Warnings::warn(const std::string& message) {
  constexpr std::size_t most_remembered = 10'000;
  const std::size_t hash = std::hash<std::string>{}(message);
  if (is_quiet_ || given_.contains(hash)) return;
  if (given_.size() == most_remembered) given_.clear();
  given_.insert(hash);
  log::write(log::Level::warning, message);
}

void Warnings::doubt(std::string_view unknown, std::string_view assumption) {
  if (strict_) {
    throw Error{ErrorKind::refused, std::string{unknown},
                fmt::format("The change stays in the slot. Without --strict, {}.", assumption)};
  }
  warn(fmt::format("{}; {}", unknown, assumption));
}

void Warnings::loss(std::string_view cause, std::string_view result) {
  if (refuses_losses_) {
    throw Error{
        ErrorKind::refused, std::string{cause},
        fmt::format("--to keeps only a true copy, so the change stays in the slot. With --start "
                    "--backfill --reload-stale --exactly-once in its place, {}.",
                    result)};
  }
  doubt(cause, result);
}

}  // namespace walcat::change
