#include "walcat/base/timeouts.hpp"

#include <algorithm>
#include <cstdlib>

#include "walcat/base/text.hpp"

namespace walcat::timeouts {

Duration scaled(Duration time) {
  static const int speedup = [] {
    const char* const text = std::getenv("WALCAT_TEST_SPEEDUP");
    return std::max(1, parse_number<int>(text != nullptr ? text : "").value_or(1));
  }();
  return time / speedup;
}

}  // namespace walcat::timeouts
