#include "walcat/base/interruptions.hpp"

#include <csignal>

namespace walcat {

std::vector<int> StopRequests::take() const {
  return stop_.stop_requested() ? std::vector{SIGTERM} : std::vector<int>{};
}

}  // namespace walcat
