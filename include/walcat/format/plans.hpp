#pragma once

#include <cassert>
#include <concepts>
#include <cstdint>

#include "walcat/change/table.hpp"
#include "walcat/plugin/table_cache.hpp"

namespace walcat::format {

/// Keeps what a formatter has worked out from each description of a table that is in use.
template <typename Plan>
class Plans {
 public:
  /// `make` is called if there is no plan yet. The result is valid until the next call.
  Plan& of(const change::Table& table, const std::invocable auto& make) {
    assert(table.serial != 0);
    if (table.serial != last_serial_) {
      last_serial_ = 0;
      plans_.trim();
      last_ = &plans_.get(table.serial, make);
      last_serial_ = table.serial;
    }
    return *last_;
  }

 private:
  plugin::TableCache<std::uint64_t, Plan> plans_;
  std::uint64_t last_serial_ = 0;
  Plan* last_ = nullptr;
};

}  // namespace walcat::format
