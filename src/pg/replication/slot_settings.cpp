#include "walcat/pg/replication/slot_settings.hpp"

#include <unistd.h>

#include <random>

#include <fmt/core.h>

namespace walcat::pg {

std::string temporary_slot_name() {
  return fmt::format("walcat_{}_{:08x}", ::getpid(), std::random_device{}());
}

}  // namespace walcat::pg
