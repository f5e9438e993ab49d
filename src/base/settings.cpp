#include "walcat/base/settings.hpp"

#include <unistd.h>

#include <random>

#include <fmt/core.h>

namespace walcat {

std::string temporary_slot_name() {
  return fmt::format("walcat_{}_{:08x}", ::getpid(), std::random_device{}());
}

}  // namespace walcat
