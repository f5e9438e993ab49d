#include "walcat/change/table.hpp"

#include <atomic>

#include <fmt/core.h>

#include "walcat/change/mask.hpp"

namespace walcat::change {

std::uint32_t Column::mask_id() const { return mask ? mask->id() : 0; }

std::string Column::shown(std::string expression) const {
  return !mask || is_harmless_default(expression) ? std::move(expression) : "";
}

std::uint64_t new_serial() {
  static std::atomic<std::uint64_t> last;
  return ++last;
}

std::string column_subject(const Table& table, const Column& column) {
  return fmt::format("column \"{}\" of table {}", printable(column.name), quoted(table.name));
}

}  // namespace walcat::change
