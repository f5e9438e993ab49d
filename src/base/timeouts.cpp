#include "walcat/base/timeouts.hpp"

#include <algorithm>

#include "walcat/base/environment.hpp"
#include "walcat/base/text.hpp"
#include "walcat/base/units.hpp"

namespace walcat::timeouts {

Duration scaled(Duration time) {
  static const int speedup =
      std::max(1, parse_number<int>(environment_variable("WALCAT_TEST_SPEEDUP")).value_or(1));
  return time / speedup;
}

Duration retry_pause() {
  static const Duration pause =
      parse_duration(environment_variable("WALCAT_TEST_RETRY")).value_or(scaled(retry));
  return pause;
}

Duration range_limit() {
  static const Duration limit =
      parse_duration(environment_variable("WALCAT_TEST_RANGE_TIME")).value_or(range);
  return limit;
}

}  // namespace walcat::timeouts
