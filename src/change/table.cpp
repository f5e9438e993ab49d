#include "walcat/change/table.hpp"

#include <atomic>

#include <fmt/core.h>

namespace walcat::change {

std::uint64_t new_serial() {
  static std::atomic<std::uint64_t> last;
  return ++last;
}

std::string column_subject(const Table& table, const Column& column) {
  return fmt::format("column \"{}\" of table {}", printable(column.name), quoted(table.name));
}

}  // namespace walcat::change
